//! Runs conformance vectors through the public API. It needs no `std`, so that microcontrollers
//! run them too. `crates/testkit/vectors/README.md` describes the format.
#![no_std]

#[macro_use]
extern crate alloc;
#[cfg(not(target_os = "none"))]
extern crate std;

mod case;
mod expected;
mod ops;

use alloc::{borrow::ToOwned, vec::Vec};
use core::fmt;

use anyhow::{Context, Result, anyhow, bail};
use gi_intrinsics::Cpu;
use serde_json::Value;

use crate::case::{Case, Failure};

/// A case of more elements than this runs in one form only.
const LONG: u64 = 1_000_000;

/// Checks files of vectors. It prints as the count of their cases so far.
#[derive(Debug)]
pub struct Runner {
    cpus: Vec<Cpu>,
    machine: Machine,
    /// Shows one line.
    report: fn(&str),
    passed: usize,
    failed: usize,
    skipped: usize,
}

/// What the cases run on, which decides what becomes of long ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    /// They run on every back end.
    Native,
    /// They run on the best back end only. Each vector back end is some emulated CPU's best.
    Emulated,
    /// Those of over 200,000 elements are skipped.
    Microcontroller,
}

impl Runner {
    /// A runner for `cpus`, the last of which is the best. Failures go to `report`.
    pub fn new(cpus: Vec<Cpu>, machine: Machine, report: fn(&str)) -> Self {
        Self { cpus, machine, report, passed: 0, failed: 0, skipped: 0 }
    }

    /// Whether no case has failed.
    pub fn is_clean(&self) -> bool {
        self.failed == 0
    }

    /// Checks each case of the file `name`.
    pub fn run_file(&mut self, name: &str, content: &[u8]) {
        let cases = match cases_in(content) {
            Ok(cases) => cases,
            Err(error) => return self.record(name, Err(error)),
        };
        for (index, case) in cases.iter().enumerate() {
            if self.machine == Machine::Microcontroller && Case(case).longest_runs() > 200_000 {
                self.skipped += 1;
                continue;
            }
            let case_name = case["name"].as_str().map_or(format!("case {index}"), str::to_owned);
            self.record(&format!("{name}: {case_name}"), self.check(Case(case)));
        }
    }

    fn record(&mut self, place: &str, result: Result<()>) {
        match result {
            Ok(()) => self.passed += 1,
            Err(error) => {
                (self.report)(&format!("FAILED {}", format!("{place}: {error:#}").escape_debug()));
                self.failed += 1;
            }
        }
    }

    /// Checks every form of the case's operation on each back end.
    fn check(&self, case: Case) -> Result<()> {
        let op = case.text("op")?;
        let wants_error = case.field("expected")? == "error";
        let mut forms = ops::forms(op).with_context(|| format!("unknown op `{op}`"))?;
        let mut cpus = &self.cpus[..];
        if case.longest_runs() > LONG {
            forms = &forms[..1];
            if self.machine != Machine::Native {
                cpus = &cpus[cpus.len() - 1..];
            }
        }
        for &cpu in cpus {
            for (index, form) in forms.iter().enumerate() {
                #[cfg(not(target_os = "none"))]
                let outcome = std::panic::catch_unwind(|| form(cpu, case))
                    .unwrap_or_else(|_| Err(anyhow!("panicked").into()));
                #[cfg(target_os = "none")]
                let outcome = form(cpu, case);
                match outcome {
                    Ok(_) if wants_error => Err(anyhow!("gave a result, not an error")),
                    Ok(output) => expected::check(case, &output),
                    Err(Failure::Refused(_)) if wants_error => Ok(()),
                    Err(Failure::Refused(reason)) => Err(anyhow!("gave an error: {reason}")),
                    Err(Failure::Broken(error)) => Err(error),
                }
                .with_context(|| {
                    format!("{} (form {} of {})", cpu.backend(), index + 1, forms.len())
                })?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed", self.passed, self.failed)?;
        if self.skipped > 0 { write!(f, ", {} skipped", self.skipped) } else { Ok(()) }
    }
}

fn cases_in(content: &[u8]) -> Result<Vec<Value>> {
    let mut content: Value = serde_json::from_slice(content)?;
    match content.get_mut("cases").map(Value::take) {
        Some(Value::Array(cases)) if !cases.is_empty() => Ok(cases),
        _ => bail!("the file has no list of `cases`"),
    }
}
