//! The `qcalib` command.

fn main() {}
