//! The three forms of softmax against plain references, on every back end.

mod codes;
mod floats;

/// Row counts and lengths for both paths: single rows, several batches, and long rows.
fn shapes() -> Vec<(usize, usize)> {
    let lengths = testkit::lengths().into_iter().filter(|&len| len > 0);
    lengths
        .flat_map(|len| [(1, len), (5, len)])
        .chain([(0, 3), (250, 10), (1100, 1), (40, 63), (2, 4500)])
        .collect()
}
