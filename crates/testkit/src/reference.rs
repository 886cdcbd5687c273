//! The entropy search as it is defined, step by step: the oracle for tests and the benchmarks'
//! baseline.

const BINS: usize = 2048;

/// The number of bins that symmetric int8 should keep of 2048 `counts`, and its divergence.
pub fn kl_search(counts: &[f64]) -> (usize, f64) {
    (128..=BINS)
        .map(|kept| (kept, kl_divergence(counts, kept, 128)))
        .reduce(|best, next| if next.1 < best.1 { next } else { best })
        .expect("there are candidates")
}

/// The divergence of keeping the first `kept` counts in `groups` equal groups.
pub fn kl_divergence(counts: &[f64], kept: usize, groups: usize) -> f64 {
    let total: f64 = counts.iter().sum();
    let mut reference: Vec<f64> = counts[..kept].iter().map(|count| count / total).collect();
    reference[kept - 1] += counts[kept..].iter().sum::<f64>() / total;

    let mut model = vec![0.0; kept];
    for group in 0..groups {
        let [start, end] = [group, group + 1].map(|edge| (edge * kept) as f64 / groups as f64);
        let overlap = |bin: usize| end.min(bin as f64 + 1.0) - start.max(bin as f64);
        let occupied = (start as usize..end.ceil() as usize).filter(|&bin| counts[bin] > 0.0);
        let mass: f64 = occupied.clone().map(|bin| overlap(bin) * counts[bin]).sum();
        let width: f64 = occupied.clone().map(overlap).sum();
        for bin in occupied {
            model[bin] += overlap(bin) * mass / width / total;
        }
    }

    let term = |(&p, &q): (&f64, &f64)| match (p > 0.0, q > 0.0) {
        (false, _) => 0.0,
        (true, false) => 1.0,
        (true, true) => p * (p / q).ln(),
    };
    reference.iter().zip(&model).map(term).sum()
}

/// Named histograms on which a pruning search has the most to do.
pub fn hard_histograms() -> Vec<(&'static str, Vec<f64>)> {
    // A comb costs nearly the same at every group width, and a fading tail is nearly free to clip,
    // so hundreds of candidates differ only in their last groups.
    let comb = |period: usize, height: f64, power: i32, fading: f64| {
        let tooth = |bin: usize| if bin.is_multiple_of(period) { height } else { 1.0 };
        let envelope = |x: f64| (x + 1.0).powi(power) * (-fading * x).exp();
        (0..BINS).map(|bin| tooth(bin) * envelope(bin as f64)).collect()
    };
    vec![
        ("every 2nd bin", comb(2, 400.0, 3, 0.01)),
        ("every 3rd bin", comb(3, 1e13, 3, 0.01)),
        ("every 7th bin", comb(7, 400.0, 0, 0.004)),
    ]
}
