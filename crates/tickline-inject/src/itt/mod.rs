//! An ITT collector. A client loads the library named in `INTEL_LIBITTNOTIFY64` and has it fill a list of
//! functions.

mod abi;
mod calls;
mod install;
mod tables;
