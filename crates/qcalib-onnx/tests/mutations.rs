//! Damaged models are run or refused: none panics, aborts or hangs.
//!
//! `cargo xtask onnx mutations` runs this many more times, on a model of every operator. It is a
//! program of its own, since it counts the panics that the runner would catch.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, panic, thread};

use qcalib_onnx::{Extent, Model, Port, Result, RunOptions, Session, Tensor};
use testkit::Rng;
use testkit::onnx::{BOOL, FLOAT, Graph, INT8, INT64};

fn seeds() -> Vec<Vec<u8>> {
    let image = || Graph::new().input("x", FLOAT, "1,2,4,4").floats("w", &[2, 2, 1, 2], &[0.5; 8]);
    let body = Graph::new().input("i", INT64, "").input("go", BOOL, "").input("a", FLOAT, "*");
    let body = body
        .node("Concat", "a x", "b")
        .int("axis", 1)
        .output("go", BOOL, "")
        .output("b", FLOAT, "*");
    let twice = Graph::new().input("a", FLOAT, "*").node("Add", "a a", "b").output("b", FLOAT, "*");
    let graphs = [
        image()
            .node("Conv", "x w", "c")
            .ints("pads", &[0, 1, 0, 0])
            .node("MaxPool", "c", "y")
            .ints("kernel_shape", &[2, 2]),
        image()
            .opset(9)
            .node("Softmax", "x", "s")
            .node("Slice", "s", "y")
            .ints("starts", &[0, 1])
            .ints("ends", &[1, 2]),
        image().integers("n", &[], &[3]).node("Loop", "n _ x", "y").subgraph("body", body),
        image()
            .function("Twice", twice)
            .node("local:Twice", "x", "t")
            .floats("s", &[4], &[1.0, 1.0, 2.0, 0.5])
            .node("Resize", "t _ s", "y"),
        image()
            .floats("s", &[], &[0.1])
            .node("QuantizeLinear", "x s", "q")
            .stored("b", INT8, &[4, 2], &[7i8; 8])
            .node("MatMulInteger", "q b", "y"),
        Graph::new()
            .input("x", FLOAT, "1,2,2")
            .floats("w", &[2, 6], &[0.5; 12])
            .integers("mask", &[1], &[1])
            .node("com.microsoft:Attention", "x w _ mask", "y present")
            .int("num_heads", 2)
            .int("unidirectional", 1),
    ];
    let mut seeds = Vec::from(graphs.map(Graph::bytes));
    if let Some(folder) = env::var_os("QCALIB_MODELS") {
        let mut paths =
            Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
        paths.sort();
        // Most of the files are the variants of a few operators, so those of one size count once.
        let models = paths.iter().map(|path| fs::read(path).unwrap());
        seeds.extend(
            std::collections::BTreeMap::from_iter(
                models.map(|bytes| ((operator(&bytes), bytes.len()), bytes)),
            )
            .into_values(),
        );
    }
    seeds
}

/// The first word in the file that begins with a capital and goes on in lower case.
fn operator(bytes: &[u8]) -> Vec<u8> {
    let mut words = bytes.split(|byte| !byte.is_ascii_alphabetic());
    words.find(|word| word.len() > 2 && word[0].is_ascii_uppercase()).unwrap_or_default().into()
}

/// Mostly keeps the length, so that the file still decodes and the damage reaches the runner.
fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    for _ in 0..rng.int(1..=2) {
        let at = rng.int(0..=bytes.len() as i32 - 1) as usize;
        match rng.int(0..=15) {
            0 => bytes.truncate(at + 1),
            1 => bytes.insert(at, rng.bits()),
            2..=4 => bytes[at] = rng.bits(),
            5..=7 => bytes[at] ^= 1 << rng.int(0..=7),
            8..=9 => bytes[at] = rng.pick(&[0x7f, 0x80, 0xff]),
            10..=12 => bytes[at] = bytes[at].wrapping_add(rng.pick(&[1, 255])),
            _ => bytes[at] = rng.int(0..=7) as u8,
        }
    }
}

fn feed(port: &Port) -> Option<Tensor> {
    let extents = port.shape.iter().flatten();
    let shape = Vec::from_iter(
        extents.map(|extent| if let Extent::Fixed(len) = extent { *len } else { 2 }),
    );
    let count = shape
        .iter()
        .try_fold(1usize, |count, &len| count.checked_mul(len))
        .filter(|&count| count < 1 << 14)?;
    if port.element.is_integer() {
        Tensor::from_integers(port.element, &shape, (1..=count as i64).map(|i| i % 2).collect())
            .ok()
    } else {
        Tensor::from_floats(&shape, (0..count).map(|i| 1.0 - i as f32 * 0.25).collect()).ok()
    }
}

fn run(bytes: &[u8]) -> Result<Vec<Tensor>> {
    let (model, mut options) = (Model::from_bytes(bytes)?, RunOptions::default());
    (options.limits.memory, options.limits.loop_steps) = (16 << 20, 200);
    model.write(std::io::sink())?;
    model.float_constants().for_each(drop);
    let session = Session::new(&model, &Vec::from_iter(model.tensors()), &options)?;
    session.run(&Vec::from_iter(model.inputs().iter().filter_map(feed)))
}

#[test]
fn mutated_models_are_run_or_refused() {
    const WORKERS: usize = 6;
    static PANICS: AtomicUsize = AtomicUsize::new(0);
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        PANICS.fetch_add(1, Ordering::Relaxed);
        report(panic);
    }));
    let count = env::var("QCALIB_MUTATIONS").map_or(600, |count| count.parse().unwrap());
    let seeds = seeds();
    seeds[..6].iter().for_each(|seed| drop(run(seed).unwrap()));
    let runs = |&index: &usize| {
        let (mut bytes, before) =
            (seeds[index % seeds.len()].clone(), PANICS.load(Ordering::Relaxed));
        mutate(&mut bytes, &mut Rng::new(index as u64));
        let outcome = run(&bytes);
        if PANICS.load(Ordering::Relaxed) > before {
            println!("mutation {index}: {:?}", outcome.as_ref().err());
        }
        outcome.is_ok()
    };
    // A run of so small a model mostly waits for its thread to start.
    let ran: usize = thread::scope(|scope| {
        let share =
            |first| scope.spawn(move || (first..count).step_by(WORKERS).filter(runs).count());
        Vec::from_iter((0..WORKERS).map(share))
            .into_iter()
            .map(|worker| worker.join().unwrap())
            .sum()
    });
    println!("{count} mutations of {} models: {ran} ran, and the others were refused", seeds.len());
    assert_eq!(PANICS.load(Ordering::Relaxed), 0);
    assert!(ran > count / 20, "only {ran} reached the end");
}
