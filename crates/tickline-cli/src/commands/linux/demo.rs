use std::ffi::OsString;
use std::path::PathBuf;

use tickline_query::terminal::warn;

use super::{heat, record, solver};

#[derive(clap::Args)]
pub struct Arguments {
    /// The recording's folder [default: a new run-N.tickline]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Be the program that the demo records
    #[arg(long, hide = true)]
    solve: bool,
    /// Be the program that `doctor` records
    #[arg(long, hide = true)]
    probe: bool,
}

pub fn run(arguments: Arguments, this: &[OsString]) -> anyhow::Result<u8> {
    if arguments.probe {
        return heat::diffuse(&heat::device()?, 1).map(|_| 0);
    }
    if arguments.solve {
        if let Ok(device) = heat::device() {
            let _heat = tickline::range!("heat");
            match heat::diffuse(&device, 200) {
                Ok(error) => eprintln!("Spread heat on an OpenCL device: 200 steps, error {error:.1e}"),
                Err(error) => warn(&format!("the OpenCL device was not used: {error:#}")),
            }
        }
        let solution = solver::solve_poisson(256, 4);
        eprintln!(
            "Solved a 256 x 256 Poisson problem on 4 threads: {} iterations, error {:.1e}",
            solution.iterations, solution.largest_error
        );
        return Ok(0);
    }
    let command = [this, &["demo".into(), "--solve".into()]].concat();
    record::run(record::Arguments { output: arguments.output, command, ..Default::default() })
}
