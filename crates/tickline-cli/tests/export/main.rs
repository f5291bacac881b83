//! `tickline export`, as a user runs it and as other tools read what it writes.

#[path = "../common/mod.rs"]
mod common;

mod formats;
mod mindspore;
mod output;
mod peers;
mod recorded;
mod samples;
mod size;
mod tools;
