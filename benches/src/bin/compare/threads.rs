//! What a second thread buys us, beside the peers that can use two.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use benches::call::{Contender, Timed};
use benches::data::Gaussians;
use benches::jobs::Job;
use gi_intrinsics::Cpu;

use crate::peers::Peers;
use crate::race::race;
use crate::report::{figure, machine, size_label, table};
use crate::{Options, kernels, manual};

/// The jobs to run without a filter: the products, and one of each kind that streams through memory.
const USUAL: [&str; 10] = [
    "matmul_i8/1x768x3072",
    "matmul_i8/64x384x1536",
    "matmul_i8/3136x576x64",
    "conv_i8",
    "depthwise_i8",
    "softmax_f32/1000",
    "quantize",
    "dequantize",
    "add",
    "sum_f32/flat",
];

/// A pool's threads spin for a while after their work, and would take a core from the next turn.
const REST: Duration = Duration::from_millis(30);

/// A contender whose threads have gone to sleep by the end of its turn.
struct Resting<'a>(&'a mut dyn Contender);

impl Contender for Resting<'_> {
    fn turn(&mut self) -> Result<f64> {
        self.0.turn().inspect(|_| thread::sleep(REST))
    }
}

/// `cargo xtask bench` sets the number of threads, ours and the peers', through the environment.
pub(crate) fn compare(cpu: Cpu, options: &Options) -> Result<()> {
    let (mut peers, mut gaussians) = (Peers::start(&options.worker)?, Gaussians::default());
    let is_wanted = |job: &Job| !options.filter.is_empty() || USUAL.contains(&job.name.as_str());
    let jobs = options.raced_jobs().filter(is_wanted);
    let lines: Vec<_> =
        jobs.map(|job| line(cpu, &job, &mut gaussians, &mut peers)).collect::<Result<_>>()?;
    ensure!(!lines.is_empty(), "no job matches `{}`", options.filter);
    let missing = Vec::from_iter(peers.missing().into_iter().chain(options.missing.clone()));
    ensure!(missing.is_empty(), "peers are missing:\n{}", missing.join("\n"));

    let header = ["Job", "Size", "Gain from two", "Fastest peer with two", "Ratio"];
    let text = format!("{}.\n\n{}", machine(cpu.backend()), table(header, lines));
    println!("{text}");
    if options.docs { manual::replace(manual::PAGE, "threads", &text) } else { Ok(()) }
}

/// Races a job at its largest size.
fn line(cpu: Cpu, job: &Job, gaussians: &mut Gaussians, peers: &mut Peers) -> Result<[String; 5]> {
    let case = job.case(gaussians.of(job.sizes().into_iter().max().unwrap_or_default()));
    let mut one = Timed::new((job.prepare)(cpu, &case)?);
    let mut two = Timed::new((job.prepare)(cpu.parallel(), &case)?);
    let expected = one.first_output()?;
    ensure!(two.first_output()? == expected, "threads change the result of {}", job.name);
    let mut rivals = kernels::rivals(cpu, job, &case, &expected, peers)?;
    rivals.retain(|rival| rival.agrees);

    let mut resting = vec![Resting(&mut one), Resting(&mut two)];
    resting.extend(rivals.iter_mut().map(|rival| Resting(&mut *rival.contender)));
    let times = race(&mut Vec::from_iter(resting.iter_mut().map(|it| it as &mut dyn Contender)))?;
    let (one_ns, two_ns, rival_times) = (times[0], times[1], &times[2..]);
    let fastest = rivals.iter().zip(rival_times).min_by(|a, b| a.1.total_cmp(b.1));
    Ok([
        format!("`{}`", job.name),
        size_label(case.problem.elements()),
        format!("{}×", figure(one_ns / two_ns)),
        fastest.map(|(rival, _)| rival.name.clone()).unwrap_or_default(),
        fastest.map(|(_, ns)| format!("{}×", figure(ns / two_ns))).unwrap_or_default(),
    ])
}
