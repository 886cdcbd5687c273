//! Standard error: notes, warnings, errors, progress and timings.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tracing::Level;
use tracing_subscriber::fmt::{format::FmtSpan, time::Uptime};

use crate::text::printable;

const LONGEST_CAUSE: usize = 2000;

/// How much the user wants to be told.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Console {
    Quiet,
    Normal,
    Verbose,
}

impl Console {
    pub(crate) fn start(quiet: bool, verbose: u8) -> Self {
        if verbose == 0 {
            return if quiet { Self::Quiet } else { Self::Normal };
        }
        tracing_subscriber::fmt()
            .with_writer(io::stderr)
            .with_max_level(if verbose == 1 { Level::INFO } else { Level::TRACE })
            .with_span_events(FmtSpan::CLOSE)
            .with_timer(Uptime::default())
            .with_target(false)
            .log_internal_errors(false)
            .init();
        Self::Verbose
    }

    pub(crate) fn note(self, message: impl Display) {
        if self != Self::Quiet {
            say("note", message);
        }
    }

    pub(crate) fn warn(self, message: impl Display) {
        if self != Self::Quiet {
            say("warning", message);
        }
    }

    /// A bar that draws only on a terminal, and clears itself when dropped.
    pub(crate) fn progress(self, doing: &'static str, steps: u64) -> ProgressBar {
        if self != Self::Normal {
            return ProgressBar::hidden();
        }
        let style = ProgressStyle::with_template("{msg:10} {wide_bar} {percent:>3}%  {eta} left");
        ProgressBar::new(steps)
            .with_style(style.expect("the template is valid"))
            .with_message(doing)
            .with_finish(ProgressFinish::AndClear)
    }
}

pub(crate) fn error(error: &anyhow::Error) {
    // A parser may quote all of what it could not parse.
    let shorten = |cause: &(dyn std::error::Error + 'static)| {
        let mut text = cause.to_string();
        if text.len() > LONGEST_CAUSE {
            text.replace_range(text.floor_char_boundary(LONGEST_CAUSE).., "…");
        }
        text
    };
    say("error", Vec::from_iter(error.chain().map(shorten)).join(": "));
}

fn say(kind: &str, message: impl Display) {
    let line = format!("{kind}: {}\n", printable(&message.to_string()));
    // With standard error closed there is nobody left to tell.
    let _ = io::stderr().write_all(line.as_bytes());
}
