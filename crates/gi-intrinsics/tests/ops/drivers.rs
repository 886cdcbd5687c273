//! The loop and thread drivers visit everything once.

use std::ops::Range;

use gi_intrinsics::Cpu;

use crate::kernel;

kernel!(Visit['a]['a](x: &'a [u8], visits: &'a mut [u8], step: usize, interleaved: bool) -> Vec<Range<usize>> = |simd| {
    let mut blocks = Vec::new();
    let body = |start: usize, (x, _, visits): (&[u8], &[u8], &mut [u8])| {
        assert_eq!((x[0], x.len()), (start as u8, visits.len()));
        visits.iter_mut().for_each(|count| *count += 1);
        blocks.push(start..start + x.len());
    };
    if interleaved {
        simd.for_each_block_interleaved((x, x, visits), step, body);
    } else {
        simd.for_each_block((x, x, visits), step, body);
    }
    blocks
});

fn pieces(len: usize, step: usize) -> Vec<Range<usize>> {
    (0..len)
        .step_by(step.max(1))
        .map(|start| start..len.min(start.saturating_add(step.max(1))))
        .collect()
}

#[test]
fn blocks_cover_the_shortest_slice() {
    for (len, step) in (0..70)
        .chain([131_072, 140_003])
        .flat_map(|len| [0, 3, 8, 50_000, usize::MAX].map(|step| (len, step)))
    {
        for interleaved in [false, true] {
            let (x, mut visits) = (Vec::from_iter((0..len).map(|i| i as u8)), vec![0; len + 1]);
            let mut blocks = Cpu::detect().run(Visit(&x, &mut visits, step, interleaved));
            if interleaved {
                blocks.sort_by_key(|block| block.start);
            }
            assert_eq!(blocks, pieces(len, step));
            assert!(visits.pop() == Some(0) && visits.iter().all(|&count| count == 1));
        }
    }
}

kernel!(Rounds['a]['a](x: &'a [u8], rounds: usize, stride: usize, width: usize) -> Vec<[&'a [u8]; 4]> = |simd| {
    let mut seen = Vec::new();
    simd.for_each_round(x, rounds, stride, width, |round, rows| {
        assert_eq!(round, seen.len());
        seen.push(rows);
    });
    seen
});

#[test]
fn a_round_has_a_row_of_each_quarter() {
    let (cpu, x) = (Cpu::detect(), Vec::from_iter(0..17));
    let rounds = [
        [[0, 1, 2], [4, 5, 6], [8, 9, 10], [12, 13, 14]],
        [[2, 3, 4], [6, 7, 8], [10, 11, 12], [14, 15, 16]],
    ];
    assert_eq!(cpu.run(Rounds(&x, 2, 2, 3)), rounds);
    assert!(cpu.run(Rounds(&[], 0, 9, 9)).is_empty());
    #[cfg(panic = "unwind")]
    for (rounds, stride, width) in [(2, 2, 4), (2, 3, 0), (1, usize::MAX, 1), (usize::MAX, 1, 1)] {
        assert!(std::panic::catch_unwind(|| cpu.run(Rounds(&x, rounds, stride, width))).is_err());
    }
}

kernel!(Stream['a]['a](out: &'a mut [[u16; 64]]) -> () = |simd| {
    simd.stream(out, |index| std::array::from_fn(|at| (64 * index + at) as u16));
});

#[test]
fn streaming_fills_its_blocks_at_any_address() {
    for cpu in testkit::backends() {
        for start in 0..=32 {
            let (mut room, mut want) = ([u16::MAX; 256], [u16::MAX; 256]);
            want[start..][..192].copy_from_slice(&Vec::from_iter(0..192));
            cpu.run(Stream(room[start..][..192].as_chunks_mut().0));
            assert_eq!(room, want);
        }
        assert!(!cpu.gains_from_streaming(1 << 20));
    }
}

fn with_and_without_threads() -> Vec<Cpu> {
    vec![
        Cpu::detect(),
        #[cfg(feature = "rayon")]
        Cpu::detect().parallel(),
    ]
}

#[test]
fn parts_cover_the_slice() {
    for (cpu, len) in
        with_and_without_threads().into_iter().flat_map(|cpu| (0..40).map(move |len| (cpu, len)))
    {
        let mut data = vec![0; len];
        cpu.for_each_part(&mut data, 3, |start, part| {
            assert_eq!(start % 3, 0);
            part.iter_mut().zip(start..).for_each(|(slot, index)| *slot += index + 1);
        });
        assert_eq!(data, Vec::from_iter(1..=len));
    }
}

#[test]
fn ranges_merge_in_one_order() {
    for cpu in with_and_without_threads() {
        let tree = |len, grain| {
            cpu.fold_ranges(len, grain, |range| format!("{range:?}"), |a, b| format!("({a} {b})"))
        };
        assert_eq!(tree(0, 4), "0..0");
        assert_eq!(tree(2, 0), "(0..1 1..2)");
        assert_eq!(tree(18, 4), "((0..4 4..8) (8..12 (12..16 16..18)))");
    }
}
