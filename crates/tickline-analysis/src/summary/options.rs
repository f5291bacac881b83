//! What can be asked of a summary. The command line and Python take these words.

use clap::ValueEnum;
use regex::Regex;
use serde::{Deserialize, Serialize};
use tickline_trace::model::{Role, Window};

use super::Figures;
use crate::roofline::Peaks;

/// What makes a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum By {
    /// A name and category.
    #[default]
    Name,
    /// An operator type: the name without its scope and its instance number.
    Type,
    /// A name and its input shapes.
    Shape,
    /// A name on one thread.
    Thread,
    /// A name in one step.
    Step,
    /// A line of the user's own code.
    Line,
}

/// The figure that orders the rows, largest first, or the name. Users may also write its JSON key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Sort {
    #[default]
    #[value(name = "self", alias = "self_s")]
    Own,
    #[value(aliases = ["total_s", "inclusive_s"])]
    Total,
    #[value(alias = "device_s")]
    Device,
    #[value(name = "self-device", alias = "self_device_s")]
    OwnDevice,
    Count,
    #[value(alias = "mean_s")]
    Mean,
    #[value(alias = "min_s")]
    Min,
    #[value(alias = "p50_s")]
    P50,
    #[value(alias = "p90_s")]
    P90,
    #[value(alias = "p99_s")]
    P99,
    #[value(alias = "max_s")]
    Max,
    Name,
}

impl Sort {
    /// The figure that this orders by.
    pub fn key(self, figures: &Figures) -> f64 {
        match self {
            Self::Own => figures.self_s.unwrap_or(figures.total_s),
            Self::Total => figures.inclusive_s,
            Self::Device => figures.device_s,
            Self::OwnDevice => figures.self_device_s,
            Self::Count => figures.count as f64,
            Self::Mean => figures.mean_s,
            Self::Min => figures.min_s,
            Self::P50 => figures.p50_s,
            Self::P90 => figures.p90_s,
            Self::P99 => figures.p99_s,
            Self::Max => figures.max_s,
            Self::Name => 0.0,
        }
    }

    /// What orders a row of any section, largest first.
    pub fn rank(self, role: Role, figures: &Figures) -> impl Ord + Copy + use<> {
        let times = match self {
            // What is on a device launches nothing. It is the device time.
            Self::Device | Self::OwnDevice if matches!(role, Role::Device | Role::DeviceRange) => {
                [figures.inclusive_s, 0.0]
            }
            Self::Device | Self::OwnDevice => [self.key(figures), Self::Own.key(figures)],
            _ => [self.key(figures), 0.0],
        };
        // Numbers that are not negative are ordered as their bits are.
        times.map(|time: f64| (time.max(0.0) + 0.0).to_bits())
    }
}

/// What to summarise, and how. The order, the number of rows and the filter matter only once all is read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// What makes a row.
    pub by: By,
    pub tree: bool,
    #[serde(skip)]
    pub sort: Sort,
    #[serde(skip)]
    pub top: Option<usize>,
    /// Keep only the rows whose name matches.
    #[serde(skip)]
    pub filter: Option<Regex>,
    pub window: Window,
    pub peaks: Peaks,
}

impl Options {
    /// Whether the filter lets a name through.
    pub fn admits(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.is_match(name))
    }
}
