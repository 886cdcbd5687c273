//! What `cargo xtask bench --target` and `cargo xtask cross` run on targets that this machine is not.
#![cfg_attr(target_os = "none", no_std)]

extern crate alloc;

#[cfg(target_os = "none")]
mod firmware;
pub mod steps;
#[cfg(target_arch = "wasm32")]
mod web;
