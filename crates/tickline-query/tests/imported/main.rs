//! Reads traces that other tools wrote, or might have.

mod bad_input;
mod compare;
mod corpus;
mod critical;
mod databases;
mod devices;
mod events;
mod folders;
mod hangs;
mod memory;
mod nsys;
mod overlaps;
mod perfetto;
mod rocprof;
mod splitting;
mod steps;
mod support;
mod wire;
mod work;
mod workers;
mod xplane;
