//! Runs a kernel on every back end, length and placement, against its plain reference.

use std::{fmt::Debug, sync::Once};

use bytemuck::Pod;
use gi_intrinsics::{Backend, Cpu};
use proptest::test_runner::{Config, RngSeed};

use crate::{Guarded, Placement, Rng, print_line};

/// Every back end that this CPU has; under emulation, only the best, as each of the others is the best
/// of an older model or runs natively. The oldest Arm model takes the scalar one too.
/// The first call prints them.
pub fn backends() -> Vec<Cpu> {
    static REPORT: Once = Once::new();
    let is_oldest = Cpu::detect().backend() == Backend::Neon;
    let only_best = is_emulated() && !is_oldest;
    let cpus = if only_best { vec![Cpu::detect()] } else { Cpu::available().collect() };
    REPORT.call_once(|| {
        let names: Vec<_> = cpus.iter().map(|cpu| cpu.backend().name()).collect();
        print_line(&format!("back ends covered: {}", names.join(" ")));
    });
    cpus
}

pub(crate) fn is_emulated() -> bool {
    cfg!(target_arch = "wasm32") || std::env::var_os("QCALIB_EMULATED").is_some()
}

/// Longer inputs are there for their values, and are checked in one placement.
const LONGEST_PLACED: usize = 1 << 13;

/// Lengths below, at and above every vector and unroll width.
pub fn lengths() -> Vec<usize> {
    let widths = [24, 32, 48, 64, 96, 128, 192, 256, 512, 1024];
    (0..=18)
        .chain(widths.into_iter().flat_map(|width| width - 1..=width + 1))
        .chain([29, 62, 333])
        .collect()
}

/// `native` cases, or a sixteenth of them under emulation (`QCALIB_EMULATED=1`).
pub fn cases(native: usize) -> usize {
    if is_emulated() { native.div_ceil(16) } else { native }
}

/// Seeded settings for [`cases`] of a property test.
pub fn property_config(native_cases: usize) -> Config {
    let cases = cases(native_cases) as u32;
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

/// One back end, and one way to place its buffers.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// The back end under test.
    pub cpu: Cpu,
    /// Where the buffers lie.
    pub placement: Placement,
}

impl Setup {
    /// Every back end with every placement; under emulation, only at the end of its pages.
    pub fn all() -> impl Iterator<Item = Self> {
        let placements = &[Placement::End, Placement::Start, Placement::Odd][..];
        let placements = if is_emulated() { &placements[..1] } else { placements };
        backends()
            .into_iter()
            .flat_map(move |cpu| placements.iter().map(move |&placement| Self { cpu, placement }))
    }

    /// A guarded copy of `values`.
    pub fn input<T: Pod>(self, values: &[T]) -> Guarded<T> {
        Guarded::new(values, self.placement)
    }

    /// A guarded buffer of junk.
    pub fn output<T: Pod>(self, len: usize) -> Guarded<T> {
        Guarded::output(len, self.placement)
    }
}

/// Equality under which NaN matches NaN.
pub fn same<T: PartialOrd>(got: &T, want: &T) -> bool {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    got == want || is_nan(got) && is_nan(want)
}

/// Checks that `kernel(cpu, x, out)` writes `want`, as `agrees(got, want)` judges, in every [`Setup`].
#[track_caller]
pub fn check_output<T: Pod + Debug, O: Pod + Debug, W: Debug>(
    x: &[T],
    want: &[W],
    kernel: impl Fn(Cpu, &[T], &mut [O]),
    agrees: impl Fn(&O, &W) -> bool,
) {
    // Placements try the ends of a slice, which the short inputs do at every length.
    let is_sweep = x.len() > LONGEST_PLACED;
    for setup in Setup::all().filter(|setup| !is_sweep || setup.placement == Placement::End) {
        let mut out = setup.output(want.len());
        kernel(setup.cpu, &setup.input(x), &mut out);
        if let Some(i) = (0..want.len()).find(|&i| !agrees(&out[i], &want[i])) {
            let (len, input) = (x.len(), x.get(i).filter(|_| x.len() == want.len()));
            panic!(
                "{setup:?}, {len} inputs: output {i} of {input:?} is {:?}, not {:?}",
                out[i], want[i]
            );
        }
    }
}

/// Checks an elementwise kernel on `x` against `reference`.
#[track_caller]
pub fn check_values<T: Pod + Debug, O: Pod + Debug + PartialOrd>(
    x: &[T],
    kernel: impl Fn(Cpu, &[T], &mut [O]),
    reference: impl Fn(T) -> O,
) {
    check_output(x, &x.iter().map(|&x| reference(x)).collect::<Vec<_>>(), kernel, same);
}

/// [`check_values`] on random `value`s of all [`lengths`].
#[track_caller]
pub fn check_map<T: Pod + Debug, O: Pod + Debug + PartialOrd>(
    value: impl Fn(&mut Rng) -> T,
    kernel: impl Fn(Cpu, &[T], &mut [O]),
    reference: impl Fn(T) -> O,
) {
    let mut rng = Rng::new(1);
    for len in lengths() {
        check_values(&rng.vec(len, &value), &kernel, &reference);
    }
}

/// [`check_map`] for a kernel with two inputs.
#[track_caller]
pub fn check_zip<T: Pod + Debug, O: Pod + Debug + PartialOrd>(
    value: impl Fn(&mut Rng) -> T,
    kernel: impl Fn(Cpu, &[T], &[T], &mut [O]),
    reference: impl Fn(T, T) -> O,
) {
    let mut rng = Rng::new(2);
    for len in lengths() {
        let (a, b) = (rng.vec(len, &value), rng.vec(len, &value));
        let want: Vec<_> = a.iter().zip(&b).map(|(&a, &b)| reference(a, b)).collect();
        let b = Guarded::new(&b, Placement::End);
        check_output(&a, &want, |cpu, a, out| kernel(cpu, a, &b, out), same);
    }
}
