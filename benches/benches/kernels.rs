//! Criterion benchmarks of every job on every back end, named `JOB/BACK END/INPUT`.

use std::time::{Duration, Instant};

use anyhow::Result;
use benches::call::BoxedCall;
use benches::data::{Gaussians, Source};
use benches::jobs::{self, calibration};
use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, SamplingMode, Throughput};
use qcalib::{Cpu, Method};

fn main() -> Result<()> {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500))
        .nresamples(10_000)
        .configure_from_args();
    let tensors = testkit::samples::tensors()?;
    kernels(&mut criterion, &tensors);
    searches(&mut criterion, &tensors)?;
    criterion.final_summary();
    Ok(())
}

/// Each job on Gaussian data of each size, and on the real tensors laid end to end.
fn kernels(criterion: &mut Criterion, tensors: &[(String, Vec<f32>)]) {
    let mut real = Source::of(tensors.iter().flat_map(|(_, x)| x.iter().copied()).collect());
    let mut gaussians = Gaussians::default();
    for job in jobs::all() {
        let mut group = criterion.benchmark_group(&job.name);
        let mut cases = vec![("real".to_owned(), job.case(&mut real))];
        cases.extend(
            job.sizes().iter().map(|&size| (size.to_string(), job.case(gaussians.of(size)))),
        );
        for (input, case) in &cases {
            group.throughput(Throughput::Elements(case.problem.elements() as u64));
            on_each_backend(&mut group, input, |cpu| (job.prepare)(cpu, case));
        }
    }
}

fn searches(criterion: &mut Criterion, tensors: &[(String, Vec<f32>)]) -> Result<()> {
    let mut group = criterion.benchmark_group("kl_search");
    for (name, tensor) in tensors {
        let counts = calibration::counts_of(tensor)?;
        on_each_backend(&mut group, name, |cpu| Ok(calibration::kl_search(cpu, &counts)));
        let literal = || Ok(calibration::literal_kl_search(&counts));
        measure(&mut group, BenchmarkId::new("literal", name), literal);
    }
    group.finish();
    for method in [Method::default(), Method::MSE, Method::KL, Method::PERCENTILE] {
        let mut group = criterion.benchmark_group(format!("range/{}", method.name()));
        for (name, tensor) in tensors {
            on_each_backend(&mut group, name, |cpu| calibration::choose_range(cpu, tensor, method));
        }
    }
    Ok(())
}

fn on_each_backend<'a>(
    group: &mut BenchmarkGroup<WallTime>,
    input: &str,
    prepare: impl Fn(Cpu) -> Result<BoxedCall<'a>>,
) {
    for cpu in Cpu::available() {
        measure(group, BenchmarkId::new(cpu.backend().to_string(), input), || prepare(cpu));
    }
}

/// Prepares the call only if the filter selects it, and then only once.
fn measure<'a>(
    group: &mut BenchmarkGroup<WallTime>,
    id: BenchmarkId,
    prepare: impl Fn() -> Result<BoxedCall<'a>>,
) {
    let mut call = None;
    group.sampling_mode(SamplingMode::Flat).bench_function(id, |bencher| {
        let call = call.get_or_insert_with(|| prepare().expect("the job is valid"));
        bencher.iter_custom(|count| {
            let start = Instant::now();
            call.run(count).expect("the job is valid");
            start.elapsed()
        });
    });
}
