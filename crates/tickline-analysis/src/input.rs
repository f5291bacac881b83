//! Finds the traces behind the paths that a user gave.

use std::path::PathBuf;

use rayon::prelude::*;

use crate::health::Health;
use crate::model::Needs;
use crate::recording::{self, Liveness};
use crate::{Error, Trace};

/// The traces to analyse.
pub struct Inputs {
    traces: Vec<Trace>,
    health: Health,
}

impl Inputs {
    /// Opens each of `paths`. `liveness` says whether a recording's writers still run.
    pub fn open(paths: &[PathBuf], liveness: Liveness) -> Result<Self, Error> {
        let mut inputs = Self { traces: Vec::new(), health: Health::default() };
        for path in paths {
            path.metadata().map_err(Error::read(path))?;
            if !recording::is_recording(path) {
                return Err(Error::NotATrace { path: path.clone(), why: "it is no recording".into() });
            }
            inputs.traces.extend(recording::open(path, liveness, &mut inputs.health)?);
        }
        Ok(inputs)
    }

    /// How many traces there are.
    pub fn count(&self) -> usize {
        self.traces.len()
    }

    /// Visits the traces one after another, in order, and gives their merged health.
    pub fn visit<E: From<Error>>(
        &self,
        _needs: Needs,
        mut visit: impl FnMut(&Trace) -> Result<Health, E>,
    ) -> Result<Health, E> {
        let mut health = self.health.clone();
        for trace in &self.traces {
            health.merge(visit(trace)?);
        }
        Ok(health)
    }

    /// Analyses the traces on all cores, and merges the results in the traces' order.
    pub fn reduce<R: Default + Send>(
        &self,
        _needs: Needs,
        analyse: impl Fn(&Trace) -> Result<(R, Health), Error> + Sync + Send,
        merge: impl Fn(&mut R, R) + Sync + Send,
    ) -> Result<(R, Health), Error> {
        let (result, found) =
            self.traces.par_iter().map(analyse).try_reduce(Default::default, |mut all, one| {
                merge(&mut all.0, one.0);
                all.1.merge(one.1);
                Ok(all)
            })?;
        let mut health = self.health.clone();
        health.merge(found);
        Ok((result, health))
    }
}
