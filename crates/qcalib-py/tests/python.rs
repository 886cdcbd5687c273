//! Runs the package's Python tests on the module that this build made, without building a wheel.
//!
//! `QCALIB_PYTHON` must name an interpreter with pytest, onnx, onnxruntime and safetensors.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

#[test]
#[ignore = "needs QCALIB_PYTHON"]
fn the_python_tests_pass() {
    let python = env::var_os("QCALIB_PYTHON").expect("QCALIB_PYTHON is not set");
    let (sources, site) = (Path::new(env!("CARGO_MANIFEST_DIR")), tempfile::tempdir().unwrap());
    let package = site.path().join("qcalib");
    fs::create_dir(&package).unwrap();
    for file in fs::read_dir(sources.join("python/qcalib")).unwrap().map(Result::unwrap) {
        if file.path().is_file() {
            fs::copy(file.path(), package.join(file.file_name())).unwrap();
        }
    }
    let built =
        env::current_exe().unwrap().with_file_name(format!("{DLL_PREFIX}qcalib_py{DLL_SUFFIX}"));
    fs::copy(built, package.join(if cfg!(windows) { "_native.pyd" } else { "_native.abi3.so" }))
        .unwrap();

    let mut pytest = Command::new(python);
    pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider"]).arg(sources.join("tests"));
    pytest.env("PYTHONPATH", site.path()).env_remove("ORT_DYLIB_PATH");
    assert!(pytest.status().unwrap().success());
}
