//! Records in this process and reads the result back.

mod breakdown;
mod clock;
mod damage;
mod devices;
mod fixture;
mod property;
mod quick_paths;
mod ranges;
mod recorder;
mod samples;
mod shed;
mod steps;
mod support;
mod tail;
