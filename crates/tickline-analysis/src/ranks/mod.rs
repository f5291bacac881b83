//! How the ranks of a job compare.
