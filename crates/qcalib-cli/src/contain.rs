//! Turns the panic of a dependency that was given bad input into an error.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow};

/// Process-wide, because the model's operators panic on threads of their own.
static CALLS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Runs `call`. The caller must give up whatever `call` was working on if it fails.
pub(crate) fn contain<T>(call: impl FnOnce() -> T) -> Result<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if CALLS_UNDER_WAY.load(Ordering::SeqCst) == 0 {
                report(panic);
            }
        }));
    });
    CALLS_UNDER_WAY.fetch_add(1, Ordering::SeqCst);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    CALLS_UNDER_WAY.fetch_sub(1, Ordering::SeqCst);
    outcome.map_err(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        anyhow!("{}", owned.or(panic.downcast_ref().copied()).unwrap_or("no cause was given"))
    })
}
