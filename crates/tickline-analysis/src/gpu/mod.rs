//! What the devices did, and why they were idle.
