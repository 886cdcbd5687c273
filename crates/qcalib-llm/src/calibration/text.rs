//! Shares windows of text out among fitting, choosing and checking.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::slice::Windows;

use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Result, ensure};

/// Tokens that are run together, from position 0.
pub type Window = Vec<u32>;

/// A share of the tokens, up to a number that bounds the time.
struct Share {
    one_in: usize,
    most: usize,
}

const CHECKING: Share = Share { one_in: 8, most: 8192 };
/// Two choices are compared on the same tokens, which takes few.
const CHOOSING: Share = Share { one_in: 16, most: 1024 };
/// This bounds the memory too: the hidden states of a model of width 4,096 take 2 GB.
const FITTING: Share = Share { one_in: 1, most: 1 << 16 };
/// Each of the three parts needs a window, and a Hessian some rows.
const FEWEST_WINDOWS: usize = 3;
const FEWEST_TOKENS: usize = 256;

/// The text to calibrate on.
#[derive(Clone, Debug)]
pub struct Text {
    /// What the Hessians are taken from.
    pub(super) fitting: Vec<Window>,
    /// What chooses how far to trust them.
    pub(super) choosing: Vec<Window>,
    /// Windows that nothing is fitted to.
    pub held_out: Vec<Window>,
    /// The tokens that were more than is of use.
    pub unused_tokens: usize,
}

impl Text {
    /// Windows that repeat count once, and their order does not matter.
    ///
    /// # Errors
    /// If there is too little text.
    pub fn new(mut windows: Vec<Window>) -> Result<Self> {
        // The hash spreads each part over the whole text.
        let hash = |window: &Window| xxh3_64(bytemuck::cast_slice(window));
        windows.sort_by_cached_key(|window| (Reverse(window.len()), hash(window)));
        windows.dedup();
        let total = tokens(&windows);
        ensure!(
            windows.len() >= FEWEST_WINDOWS && total >= FEWEST_TOKENS,
            "--data has {total} tokens in {} windows that do not repeat, and calibrating takes \
              at least {FEWEST_TOKENS} in {FEWEST_WINDOWS}. 8,000 tokens or more are best",
            windows.len()
        );
        let mut take = |share: Share, spared: usize| {
            let (wanted, mut taken) = ((total / share.one_in).min(share.most), 0);
            let enough = windows.iter().take_while(|window| {
                taken += window.len();
                taken - window.len() < wanted
            });
            let count = enough.count().min(windows.len() - spared);
            Vec::from_iter(windows.drain(..count))
        };
        let (held_out, choosing, fitting) =
            (take(CHECKING, 2), take(CHOOSING, 1), take(FITTING, 0));
        let mut text =
            Self { fitting, choosing: Vec::new(), held_out, unused_tokens: tokens(&windows) };
        text.choosing = text.unseen(choosing);
        Ok(text)
    }

    /// Those of `windows` that nothing is fitted to, each once. A window counts as fitted to if most
    /// of its phrases are, since the same text may have been cut at other places.
    pub fn unseen(&self, mut windows: Vec<Window>) -> Vec<Window> {
        let fitted = self.fitting.iter().chain(&self.choosing);
        let known: HashSet<_> = fitted.flat_map(|window| phrases(window)).collect();
        let mut taken = HashSet::new();
        windows.retain(|window| {
            let known = phrases(window).filter(|phrase| known.contains(phrase)).count();
            2 * known < phrases(window).len() && taken.insert(window.clone())
        });
        windows
    }
}

/// Every run of tokens that is too long to recur by chance, or else the whole window.
fn phrases(window: &[u32]) -> Windows<'_, u32> {
    const PHRASE: usize = 24;
    window.windows(PHRASE.min(window.len()).max(1))
}

fn tokens(windows: &[Window]) -> usize {
    windows.iter().map(Vec::len).sum()
}
