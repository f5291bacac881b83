//! `tickline export`, as a user runs it and as other tools read what it writes.

mod formats;
mod mindspore;
mod output;
mod peers;
mod recorded;
mod sampled;
mod size;
mod tools;
