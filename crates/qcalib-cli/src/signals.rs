//! Ctrl-C and SIGTERM. The job is cancelled, so that it removes what it has begun to write, and the
//! process then dies of the signal, as its parent expects.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use qcalib_pipeline::Scratch;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// A job that is in a long step, or waits for a pipe, is given between one and two of these.
const PATIENCE: Duration = Duration::from_millis(500);

/// The number of the signal, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Returns only if no signal came.
pub(crate) fn watching<T>(job: impl FnOnce() -> T) -> T {
    watch();
    let outcome = job();
    clean_up();
    outcome
}

/// Has the temporary files of other crates made where they are removed with ours.
#[cfg(feature = "model")]
pub(crate) fn gather_temporary_files() {
    static FOLDER: LazyLock<Option<Scratch>> = LazyLock::new(|| Scratch::new().ok());
    if let Some(folder) = &*FOLDER {
        let _ = tempfile::env::override_temp_dir(folder.path());
    }
}

/// Where the system refuses the thread or a handler, the signal ends the process at once.
fn watch() {
    let watcher = thread::Builder::new().spawn(|| {
        while !is_received() {
            thread::sleep(PATIENCE);
        }
        thread::sleep(PATIENCE);
        clean_up();
    });
    if watcher.is_ok() {
        for signal in [SIGINT, SIGTERM] {
            let _ = flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize);
        }
    }
}

pub(crate) fn is_received() -> bool {
    RECEIVED.load(Ordering::SeqCst) != 0
}

fn clean_up() {
    Scratch::remove_all_and(|| {
        if let signal @ 1.. = RECEIVED.load(Ordering::SeqCst) {
            let _ = low_level::emulate_default_handler(signal as i32);
        }
    });
}
