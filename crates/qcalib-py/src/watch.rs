//! Runs a job without the GIL, and watches it for messages and for Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{panic, thread};

use pyo3::prelude::*;
use qcalib_pipeline::text::printable;
use qcalib_pipeline::{Backend, Cpu, Job, Progress};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result, value_error};
use crate::keywords::Keywords;

const MOST_THREADS: usize = 1024;

/// How long Ctrl-C may go unnoticed.
const POLL: Duration = Duration::from_millis(50);

/// Passes each message to the calling thread, with whether it is a warning.
struct Relay<'a> {
    messages: Sender<(bool, String)>,
    cancelled: &'a AtomicBool,
}

impl Progress for Relay<'_> {
    fn note(&self, message: &str) {
        let _ = self.messages.send((false, printable(message)));
    }

    fn warn(&self, messages: &[String]) {
        for message in messages {
            let _ = self.messages.send((true, printable(message)));
        }
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}

/// The back end and the threads of one call.
pub(crate) struct Machine {
    cpu: Cpu,
    pool: ThreadPool,
}

/// A job's result as JSON, and its messages, each with whether it is a warning.
pub(crate) type Outcome = (Vec<u8>, Vec<(bool, String)>);

impl Machine {
    pub(crate) fn new(keywords: &Keywords) -> Result<Self> {
        let named = |name: String| name.parse::<Backend>().and_then(Cpu::new).map_err(value_error);
        let cpu = keywords.take("backend")?.map(named).transpose()?.unwrap_or_default();
        let threads = keywords.take::<usize>("threads")?;
        if threads.is_some_and(|count| !(1..=MOST_THREADS).contains(&count)) {
            return Err(value_error(format!("--threads must be from 1 to {MOST_THREADS}")).into());
        }
        let pool = ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build();
        let pool =
            pool.map_err(|cause| value_error(format!("cannot start the threads: {cause}")))?;
        Ok(Self { cpu, pool })
    }

    /// Python handles signals only on its main thread, so the job gets others and this one watches.
    pub(crate) fn run(
        &self,
        py: Python,
        work: impl FnOnce(Job) -> std::result::Result<Vec<u8>, qcalib_pipeline::Error> + Send,
    ) -> Result<Outcome> {
        let cancelled = &AtomicBool::new(false);
        let (messages, inbox) = mpsc::channel();
        let job = move || {
            let relay = Relay { messages, cancelled };
            self.pool.install(|| work(Job::new(self.cpu, &relay)))
        };
        py.detach(move || {
            thread::scope(move |scope| {
                let job = scope.spawn(job);
                let mut heard = Vec::new();
                loop {
                    match inbox.recv_timeout(POLL) {
                        Ok(message) => heard.push(message),
                        Err(RecvTimeoutError::Timeout) => {
                            Python::attach(|py| py.check_signals())
                                .inspect_err(|_| cancelled.store(true, Ordering::Relaxed))?
                        }
                        Err(RecvTimeoutError::Disconnected) => break,
                    }
                }
                match job.join().unwrap_or_else(|cause| panic::resume_unwind(cause)) {
                    Ok(json) => Ok((json, heard)),
                    Err(error) => {
                        Err(Error::from(error).with_notes(heard.iter().map(|(_, text)| text)))
                    }
                }
            })
        })
    }
}
