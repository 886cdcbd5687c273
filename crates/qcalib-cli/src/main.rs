//! The `qcalib` command.

fn main() -> std::process::ExitCode {
    qcalib_cli::main(std::env::args_os()).into()
}
