/// Why something could not be timed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The calls came in the wrong order, such as `toc` before `tic`. Nothing has changed.
    #[error("cannot {call}: {state}")]
    #[non_exhaustive]
    WrongState {
        /// What was asked for.
        call: &'static str,
        /// What stands in the way.
        state: &'static str,
    },
    /// A statistic was asked for before there was a sample, or a standard deviation before there were two.
    #[error("there are no samples yet, or too few for this statistic; time more first")]
    NoSamples,
    /// A sample was said to cover no repetitions.
    #[error("a sample must cover at least one repetition")]
    NoRepetitions,
    /// A back end or a reduction gave a time that is negative or not finite.
    #[error("the back end or the reduction gave {time_s} s, which is no duration")]
    #[non_exhaustive]
    InvalidTime {
        /// What it gave.
        time_s: f64,
    },
    /// The text names no [`LaunchMode`](super::LaunchMode).
    #[error("{mode:?} is no launch mode; use off (0), wall_clock (1), wait_each (2) or wait_once (3)")]
    #[non_exhaustive]
    UnknownMode {
        /// The text.
        mode: String,
    },
    /// The settings of a benchmark or a launch timer cannot be followed.
    #[error("{reason}")]
    #[non_exhaustive]
    InvalidSetting {
        /// Which, and what it takes.
        reason: &'static str,
    },
    /// The device, its library or the stream is the cause.
    #[error(transparent)]
    Device(#[from] crate::device::Error),
    /// The program's own back end, synchronisation or reduction failed.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Wraps the error, or the message, of the program's own back end, synchronisation or reduction.
    pub fn other(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(cause.into())
    }

    pub(crate) const TOC_BEFORE_TIC: Self = Self::WrongState { call: "toc", state: "there was no tic" };
    pub(crate) const SECOND_TIC: Self =
        Self::WrongState { call: "tic", state: "the last tic has had no toc" };

    pub(crate) fn unless_flops(flops: f64) -> Result<(), Self> {
        let reason = "flops must be a finite number, zero or more";
        if flops.is_finite() && flops >= 0.0 { Ok(()) } else { Err(Self::InvalidSetting { reason }) }
    }

    pub(crate) fn unless_duration(time_s: f64) -> Result<f64, Self> {
        if time_s.is_finite() && time_s >= 0.0 { Ok(time_s) } else { Err(Self::InvalidTime { time_s }) }
    }
}
