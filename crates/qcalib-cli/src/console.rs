//! Standard error: notes, warnings, errors, progress and timings.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::{Mutex, RwLock};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use qcalib_pipeline::Progress;
use qcalib_pipeline::text::{counted, printable};
use tracing::Level;
use tracing_subscriber::fmt::{format::FmtSpan, time::Uptime};

/// Warnings shown at a time without `-v`.
const SHOWN_WARNINGS: usize = 12;

pub(crate) struct Console {
    quiet: bool,
    verbose: bool,
    /// It draws only on a terminal, and clears itself when dropped.
    bar: RwLock<Option<ProgressBar>>,
    /// `--data` and `--check` often give the same notes.
    noted: Mutex<HashSet<String>>,
}

impl Console {
    pub(crate) fn new(quiet: bool, verbose: u8) -> Self {
        if verbose > 0 {
            tracing_subscriber::fmt()
                .with_writer(io::stderr)
                .with_max_level(if verbose == 1 { Level::INFO } else { Level::TRACE })
                .with_span_events(FmtSpan::CLOSE)
                .with_timer(Uptime::default())
                .with_target(false)
                .log_internal_errors(false)
                .init();
        }
        let (bar, noted) = Default::default();
        Self { quiet: quiet && verbose == 0, verbose: verbose > 0, bar, noted }
    }

    fn bar(&self) -> Option<ProgressBar> {
        self.bar.read().ok()?.clone()
    }

    fn set_bar(&self, bar: Option<ProgressBar>) {
        *self.bar.write().expect("nothing panics under the lock") = bar;
    }

    fn say(&self, kind: &str, message: &str) {
        match self.bar() {
            _ if self.quiet => {}
            Some(bar) => bar.suspend(|| say(kind, message)),
            None => say(kind, message),
        }
    }
}

impl Progress for Console {
    fn start(&self, stage: &str, steps: u64) {
        // Not sooner: weights that are loaded after it crowd the activations out of the kept memory.
        #[cfg(feature = "model")]
        crate::allocator::keep_freed_memory();
        if !self.quiet && !self.verbose {
            let template = "{msg:10} {wide_bar} {percent:>3}%  {eta} left";
            let bar = ProgressBar::new(steps)
                .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
                .with_message(stage.to_owned())
                .with_finish(ProgressFinish::AndClear);
            self.set_bar(Some(bar));
        }
    }

    fn describe(&self, part: &str) {
        match self.bar() {
            Some(bar) => bar.set_message(part.to_owned()),
            None => tracing::info!("{part}"),
        }
    }

    fn advance(&self, steps: u64) {
        if let Some(bar) = self.bar() {
            bar.inc(steps);
        }
    }

    fn finish(&self) {
        self.set_bar(None);
    }

    fn note(&self, message: &str) {
        if self.noted.lock().expect("nothing panics under the lock").insert(message.into()) {
            self.say("note", message);
        }
    }

    fn warn(&self, messages: &[String]) {
        let shown = if self.verbose { messages.len() } else { SHOWN_WARNINGS };
        messages.iter().take(shown).for_each(|message| self.say("warning", message));
        if let more @ 1.. = messages.len().saturating_sub(shown) {
            let more = counted(more, "more warning");
            self.note(&format!("{more}: -v and --format json show them all"));
        }
    }

    fn wants_warnings(&self) -> bool {
        !self.quiet
    }

    fn is_cancelled(&self) -> bool {
        crate::signals::is_received()
    }
}

pub(crate) fn say(kind: &str, message: &str) {
    let line = format!("{kind}: {}\n", printable(message));
    // With standard error closed there is nobody left to tell.
    let _ = io::stderr().write_all(line.as_bytes());
}
