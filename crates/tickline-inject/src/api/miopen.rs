//! The lines of MIOpen's drivers.

use std::ffi::c_char;

use tickline::timer::{Convolution, Direction};

use super::launch_timer::tickline_launch_report;
use super::status::tickline_status::TICKLINE_INVALID_ARGUMENT;
use super::status::{self, Failure, required, tickline_status};

/// The convolution computes its output.
pub const TICKLINE_FORWARD: u32 = 0;
/// It computes its input's gradient.
pub const TICKLINE_BACKWARD_DATA: u32 = 1;
/// It computes its weights' gradient.
pub const TICKLINE_BACKWARD_WEIGHTS: u32 = 2;

/// A convolution of images. The shapes are those of the forward pass, whatever the direction.
#[repr(C)]
pub struct tickline_convolution {
    /// `sizeof(tickline_convolution)`, which lets later releases add fields.
    pub size: usize,
    /// `TICKLINE_FORWARD`, `TICKLINE_BACKWARD_DATA` or `TICKLINE_BACKWARD_WEIGHTS`.
    pub direction: u32,
    /// Images, channels, height and width.
    pub input: [u64; 4],
    /// Output channels, input channels of a group, height and width.
    pub weights: [u64; 4],
    /// Images, channels, height and width.
    pub output: [u64; 4],
    /// Along the height.
    pub stride: u64,
    /// The size of one number.
    pub element_bytes: u64,
    /// The time of the calls that prepared the launches.
    pub auxiliary_s: f64,
    /// The part of that which asked for the size of the workspace.
    pub workspace_query_s: f64,
}

/// The lines that MIOpen's RNN driver prints in this mode, for scripts that parse them.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_report_miopen_lines(
    report: Option<&tickline_launch_report>,
) -> *const c_char {
    report.map_or(c"", |report| &report.miopen_lines).as_ptr()
}

/// The lines that MIOpen's convolution driver prints. They last until the next call of this, or the report's end.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_report_miopen_conv_lines(
    report: Option<&mut tickline_launch_report>,
    convolution: Option<&tickline_convolution>,
    lines: Option<&mut *const c_char>,
) -> tickline_status {
    status::give(lines, || {
        let (report, given) = (required(report, "the report")?, required(convolution, "the convolution")?);
        status::check_size::<tickline_convolution>(given.size, "the convolution")?;
        let direction = match given.direction {
            TICKLINE_FORWARD => Direction::Forward,
            TICKLINE_BACKWARD_DATA => Direction::BackwardData,
            TICKLINE_BACKWARD_WEIGHTS => Direction::BackwardWeights,
            other => {
                return Err(Failure::new(
                    TICKLINE_INVALID_ARGUMENT,
                    format!("the direction cannot be {other}"),
                ));
            }
        };
        let tickline_convolution { input, weights, output, stride, element_bytes, .. } = *given;
        let convolution = Convolution { direction, input, weights, output, stride, element_bytes };
        report.miopen_conv_lines = status::text(report.report.miopen_conv_lines(
            &convolution,
            given.auxiliary_s,
            given.workspace_query_s,
        ));
        Ok(report.miopen_conv_lines.as_ptr())
    })
}
