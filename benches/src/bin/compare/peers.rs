//! The driving side of the worker protocol.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use benches::call::Contender;
use benches::case::{Case, Input};
use benches::worker::{Entry, Request};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::race::Rival;

struct Worker {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Worker {
    fn start(command_line: &str) -> Result<Self> {
        let words: Vec<String> = serde_json::from_str(command_line)?;
        let (program, arguments) = words.split_first().context("an empty command line")?;
        let mut process = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {program}"))?;
        let answers = BufReader::new(process.stdout.take().context("no pipe")?);
        Ok(Self { process, answers })
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        let line = serde_json::to_string(request)? + "\n";
        self.process.stdin.as_mut().context("no pipe")?.write_all(line.as_bytes())?;
        let mut answer = String::new();
        ensure!(self.answers.read_line(&mut answer)? > 0, "a worker ended at {line}");
        Ok(serde_json::from_str(&answer)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it. A failure has been reported by `ask`.
        self.process.wait().ok();
    }
}

/// One peer of a worker.
struct Remote(Rc<RefCell<Worker>>, usize);

impl Contender for Remote {
    fn turn(&mut self) -> Result<f64> {
        self.0.borrow_mut().ask(&Request::Time(self.1))
    }
}

/// The workers, and the files through which they get our inputs.
pub(crate) struct Peers {
    workers: Vec<Rc<RefCell<Worker>>>,
    folder: TempDir,
    written: Vec<Input>,
    missing: BTreeSet<String>,
}

impl Peers {
    pub(crate) fn start(command_lines: &[String]) -> Result<Self> {
        let start = |line: &String| Ok(Rc::new(RefCell::new(Worker::start(line)?)));
        Ok(Self {
            workers: command_lines.iter().map(start).collect::<Result<_>>()?,
            folder: TempDir::new()?,
            written: Vec::new(),
            missing: BTreeSet::new(),
        })
    }

    /// The peers that could not be loaded, each with its reason.
    pub(crate) fn missing(self) -> BTreeSet<String> {
        self.missing
    }

    /// Sets up every peer for `case`. They can be timed until the next case is set up.
    ///
    /// `agrees` judges a peer's output, given the input scale that it assumed, if any.
    pub(crate) fn enter(
        &mut self,
        case: &Case,
        mut agrees: impl FnMut(&[f32], Option<f32>) -> Result<bool>,
    ) -> Result<Vec<Rival<'static>>> {
        let inputs = case.inputs.iter().map(|input| self.file_of(input)).collect::<Result<_>>()?;
        let request = Request::Prepare {
            problem: case.problem.clone(),
            inputs,
            folder: self.folder.path().to_owned(),
        };
        let mut rivals = Vec::new();
        for worker in &self.workers {
            let entries: Vec<Entry> = worker.borrow_mut().ask(&request)?;
            for (index, entry) in entries.into_iter().enumerate() {
                match entry {
                    Entry::Ready { name, output, assumed_scale } => {
                        let values = bytemuck::pod_collect_to_vec(&fs::read(&output)?);
                        // Left in place, it would be written to disk during the race.
                        fs::remove_file(output)?;
                        let contender = Box::new(Remote(worker.clone(), index));
                        rivals.push(Rival {
                            name,
                            agrees: agrees(&values, assumed_scale)?,
                            contender,
                        });
                    }
                    Entry::Refused { name, refusal } => eprintln!("{name} refuses: {refusal}"),
                    Entry::Missing { name, reason } => {
                        self.missing.insert(format!("{name}: {reason}"));
                    }
                }
            }
        }
        Ok(rivals)
    }

    fn file_of(&mut self, input: &Input) -> Result<PathBuf> {
        let known = self.written.iter().position(|written| written.is(input));
        let file =
            self.folder.path().join(format!("input-{}", known.unwrap_or(self.written.len())));
        if known.is_none() {
            fs::write(&file, input.values::<u8>())?;
            self.written.push(input.clone());
        }
        Ok(file)
    }
}
