//! What `web.mjs` calls. Each `prepare_` function replaces the present call.

use std::cell::RefCell;

use qkernels::AccRequantizer;

use crate::steps::{self, Call, Prepared};

thread_local! {
    static CALL: RefCell<Option<Box<dyn Call>>> = const { RefCell::new(None) };
}

fn keep(call: Prepared) {
    CALL.set(Some(call.expect("valid arguments")));
}

fn with_call<T>(body: impl FnOnce(&mut dyn Call) -> T) -> T {
    CALL.with_borrow_mut(|call| body(call.as_deref_mut().expect("a prepared call")))
}

// SAFETY, for each name below: nothing else in the module has it.

#[unsafe(no_mangle)]
extern "C" fn prepare_quantize(len: usize) {
    keep(steps::quantize(len));
}

#[unsafe(no_mangle)]
extern "C" fn prepare_add(len: usize) {
    keep(steps::add(len));
}

#[unsafe(no_mangle)]
extern "C" fn prepare_matmul(rows: usize, inputs: usize, outputs: usize) {
    keep(steps::matmul([rows, inputs, outputs], AccRequantizer::float));
}

#[unsafe(no_mangle)]
extern "C" fn run() {
    with_call(|call| call.run().expect("matching lengths"));
}

#[unsafe(no_mangle)]
extern "C" fn output() -> *const u8 {
    with_call(|call| call.output().as_ptr())
}

/// What `node.mjs` calls to check files of vectors.
#[cfg(feature = "conformance")]
mod vectors {
    use std::cell::RefCell;

    use conformance::{Machine, Runner};
    use testkit::print_line;

    thread_local! {
        static FILES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
    }

    /// Room for the content of one more file.
    #[unsafe(no_mangle)]
    extern "C" fn add_file(len: usize) -> *mut u8 {
        let mut content = vec![0; len];
        let start = content.as_mut_ptr();
        FILES.with_borrow_mut(|files| files.push(content));
        start
    }

    /// The exit status.
    #[unsafe(no_mangle)]
    extern "C" fn check_files() -> i32 {
        let mut runner = Runner::new(testkit::backends(), Machine::Emulated, print_line);
        for (index, content) in FILES.take().iter().enumerate() {
            runner.run_file(&format!("file {index}"), content);
        }
        print_line(&runner.to_string());
        (!runner.is_clean()).into()
    }
}
