//! Finds vector code that has lost its target features, by the symbols of a release binary.
//!
//! A back end's instructions are enabled only inside its `enter` function. Whatever is not inlined
//! there still gives right answers, but about 100 times more slowly, and leaves a symbol behind.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo::{Build, LIBRARIES};
use crate::workspace::{tool_dir, tracked_files};

/// The tokens of the back ends whose features the rest of a binary lacks.
const TOKENS: [&str; 6] =
    ["::Avx512Vbmi>", "::Sse42>", "::Avx2>", "::Avx2Vnni>", "::Avx512>", "::Avx512Vnni>"];
const ENTRY: &str = "::enter::<";

pub(crate) fn check(sh: &Shell) -> Result<()> {
    // These binaries call every operation on every type. The v0 names show generic arguments.
    let dir = tool_dir("symbols");
    let build = cmd!(sh, "cargo build --release -p testkit --bins --target-dir {dir}");
    let build = Build::run(build.env("RUSTFLAGS", "-Csymbol-mangling-version=v0"))?;
    let binaries = build.0.iter().map(|built| &built.path);
    let listing = cmd!(sh, "nm --demangle --defined-only --just-symbols {binaries...}").read()?;
    let symbols: BTreeSet<&str> = listing.lines().collect();

    // If a token were renamed, the search below would find nothing.
    for token in TOKENS {
        let entry = format!("{token}{ENTRY}");
        ensure!(listing.contains(&entry), "no entry point is named like `{entry}`");
    }
    let strays: Vec<&str> = symbols.iter().copied().filter(|symbol| is_stray(symbol)).collect();
    ensure!(
        strays.is_empty(),
        "vector code is out of line; a kernel, helper or closure lacks #[inline(always)]:\n{}",
        strays.join("\n")
    );

    // A generic kernel that nothing calls is not compiled, and would pass unseen.
    let entries: Vec<&str> =
        symbols.iter().filter_map(|symbol| Some(symbol.split_once(ENTRY)?.1)).collect();
    let mut kernels = 0;
    for library in LIBRARIES {
        for file in tracked_files(sh, &format!("crates/{library}/src/*.rs"))? {
            for kernel in kernels_in(&sh.read_file(&file)?) {
                let is_it = |entry: &&str| {
                    let path = entry.split(['<', '>']).next().unwrap_or_default();
                    path.starts_with(&library.replace('-', "_"))
                        && path.ends_with(&format!("::{kernel}"))
                };
                ensure!(
                    entries.iter().any(is_it),
                    "testkit's binaries never run `{kernel}` of {}",
                    file.display()
                );
                kernels += 1;
            }
        }
    }
    ensure!(kernels > 0, "found no kernel in the libraries' source");
    println!("{kernels} kernels, {} entry points, no vector code out of line", entries.len());
    Ok(())
}

fn is_stray(symbol: &str) -> bool {
    let is_intrinsic = symbol.contains("core_arch") && !symbol.ends_with("::_xgetbv");
    // An entry point names its token once, as the type that it belongs to.
    let rest = symbol.split_once(ENTRY).map_or(symbol, |(_, kernel)| kernel);
    is_intrinsic || TOKENS.iter().any(|token| rest.contains(token))
}

/// The types that implement `Kernel` in a source file, outside its comments and tests.
fn kernels_in(source: &str) -> impl Iterator<Item = &str> {
    let code = source.lines().take_while(|line| !line.starts_with("mod tests {"));
    code.filter(|line| !line.trim_start().starts_with("//"))
        .filter_map(|line| line.split_once(" Kernel for ")?.1.split(['<', ' ']).next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_entry_points_may_name_a_vector_back_end() {
        for fine in [
            "<gi_intrinsics::isa::x86::Avx2>::enter::<qstats::Scan<f32>>",
            "<qstats::Scan<f32> as gi_intrinsics::cpu::Kernel>::run::<gi_intrinsics::isa::scalar::Scalar>",
            "core::core_arch::x86::xsave::_xgetbv",
        ] {
            assert!(!is_stray(fine), "{fine}");
        }
        for stray in [
            "core::core_arch::x86::avx::_mm256_add_ps",
            "<qstats::Scan<f32> as gi_intrinsics::cpu::Kernel>::run::<gi_intrinsics::isa::x86::X86<gi_intrinsics::isa::x86::Avx2>>",
            "qstats::scan::<gi_intrinsics::isa::x86::X86<gi_intrinsics::isa::x86::Avx512>>::{closure#0}",
        ] {
            assert!(is_stray(stray), "{stray}");
        }
    }

    #[test]
    fn kernels_are_found_outside_comments_and_tests() {
        let source = "impl<T> Kernel for A<'_, T> {\n/// impl Kernel for B {\nimpl Kernel for C {\n\
                      mod tests {\nimpl Kernel for D {";
        assert_eq!(kernels_in(source).collect::<Vec<_>>(), ["A", "C"]);
    }
}
