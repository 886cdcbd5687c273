//! Output that the test runner does not capture.

/// Shows `line` at once, in one write.
#[cfg(not(target_arch = "wasm32"))]
pub fn print_line(line: &str) {
    use std::io::Write;

    std::io::stderr().write_all(format!("\n{line}\n").as_bytes()).expect("standard error");
}

/// Shows `line` through Node, and from then on any panic: this target has no standard error.
#[cfg(target_arch = "wasm32")]
pub fn print_line(line: &str) {
    #[link(wasm_import_module = "testkit")]
    unsafe extern "C" {
        fn print(start: *const u8, len: usize);
    }
    fn show(line: &str) {
        // SAFETY: `benches/devices/node.mjs` only reads these bytes.
        unsafe { print(line.as_ptr(), line.len()) }
    }
    std::panic::set_hook(Box::new(|panic| show(&panic.to_string())));
    show(line);
}
