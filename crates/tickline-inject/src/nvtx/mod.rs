//! NVTX version 3 injection. A client loads the library named in `NVTX_INJECTION64_PATH` and has it fill
//! two tables of functions.

mod abi;
mod calls;
mod payloads;
