//! Lets macOS link the module without Python's library, also when maturin is not the builder.

fn main() {
    #[cfg(feature = "module")]
    pyo3_build_config::add_extension_module_link_args();
}
