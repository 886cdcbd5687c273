//! The stored form: it stays readable, and no bytes can make the reader or its results misbehave.

use qcalib::{Collector, Cpu, Error, Filter, Grid, qcal};
use testkit::Rng;

use crate::common::{awkward, collect, gaussian, methods};

/// Written by a separate program from the description of the format. It must never change.
const VERSION_1: &[u8] = include_bytes!("../data/version1.qcal");

fn encode(tensors: &[(String, Collector)]) -> Result<Vec<u8>, Error> {
    qcal::encode(tensors.iter().map(|(name, seen)| (name.as_str(), seen)))
}

fn with_checksum(body: &[u8]) -> Vec<u8> {
    [body, &crc32fast::hash(body).to_le_bytes()].concat()
}

#[test]
fn version_1_stays_readable() {
    let ramp: Vec<f32> = (-300..=1000).map(|i| i as f32 / 64.0).collect();
    let odd = [0.0, -0.0, 1e-45, f32::MAX, f32::MIN, f32::NAN, f32::INFINITY];
    let tensors =
        [("", &[][..]), ("constant", &[-2.5; 300]), ("ramp", &ramp), ("étrange/0:1", &odd)];
    let want = tensors.map(|(name, x)| (name.to_owned(), collect(x)));
    assert!(qcal::decode(VERSION_1).unwrap() == want);
    assert!(encode(&want).unwrap() == VERSION_1);
}

#[test]
fn the_bytes_are_canonical_and_compact() {
    let (a, b) = (collect(&gaussian(20_000)), collect(&[1.0]));
    let bytes = qcal::encode([("a", &a), ("b", &b)]).unwrap();
    assert_eq!(bytes, qcal::encode([("b", &b), ("a", &a)]).unwrap());
    assert!(bytes.len() < 4000, "{} bytes", bytes.len());
    assert!(matches!(qcal::encode([("a", &a), ("a", &b)]), Err(Error::DuplicateName { .. })));
}

#[test]
fn every_cut_and_every_flipped_byte_is_refused_by_name() {
    for at in 0..VERSION_1.len() {
        let mut flipped = VERSION_1.to_vec();
        flipped[at] ^= 0x10;
        match (at, qcal::decode(&VERSION_1[..at]), qcal::decode(&flipped)) {
            (..4, Err(Error::NotQcal), Err(Error::NotQcal))
            | (4..8, Err(Error::Damaged { .. }), Err(Error::NewerVersion { .. }))
            | (8.., Err(Error::Damaged { .. }), Err(Error::Damaged { .. })) => {}
            (_, cut, flipped) => panic!("at {at}: {:?}, {:?}", cut.err(), flipped.err()),
        }
    }
}

#[test]
fn limits_hold_both_ways() {
    let (seen, name) = (Collector::new(), "n".repeat(qcal::MAX_NAME_BYTES + 1));
    assert!(qcal::decode(&qcal::encode([(&name[1..], &seen)]).unwrap()).is_ok());
    assert!(matches!(qcal::encode([(&name[..], &seen)]), Err(Error::Limit { .. })));
    let many = std::iter::repeat_n(("x", &seen), qcal::MAX_TENSORS + 1);
    assert!(matches!(qcal::encode(many), Err(Error::Limit { .. })));

    let claiming =
        |numbers: &[u8]| qcal::decode(&with_checksum(&[&VERSION_1[..8], numbers].concat()));
    assert!(matches!(claiming(&[0x81, 0x80, 0x40]), Err(Error::Limit { .. })));
    assert!(matches!(claiming(&[0x80, 0x80, 0x40]), Err(Error::Damaged { .. })));
    assert!(matches!(claiming(&[1, 0x80, 0x80, 4]), Err(Error::Limit { .. })));
}

fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = rng.int(0..=bytes.len() as i32 - 1) as usize;
    match rng.int(0..=6) {
        0 => bytes[at] = rng.bits(),
        1 | 2 => bytes[at] ^= 1 << rng.int(0..=7),
        3 => bytes[at] = rng.pick(&[0, 1, 0x7f, 0x80, 0xff]),
        4 => bytes.insert(at, rng.bits()),
        5 => drop(bytes.remove(at)),
        // A number near the end of u64.
        _ => drop(
            bytes.splice(at..=at, [0xff; 8].into_iter().chain([rng.bits(), rng.int(0..=3) as u8])),
        ),
    }
}

/// Returns how many mutants were accepted.
fn check_mutants(count: usize) -> usize {
    let (mut rng, cpu, mut accepted) = (Rng::new(9), Cpu::detect(), 0);
    for _ in 0..count {
        let names = ["a", "b"].into_iter().take(rng.int(1..=2) as usize);
        let tensors: Vec<_> = names
            .map(|name| {
                let len = rng.int(0..=6) as usize;
                (name.to_owned(), collect(&rng.vec(len, awkward)))
            })
            .collect();
        let mut bytes = encode(&tensors).unwrap();
        bytes.truncate(bytes.len() - 4);
        (0..rng.int(1..=3)).for_each(|_| mutate(&mut rng, &mut bytes));
        let bytes = with_checksum(&bytes);
        let Ok(tensors) = qcal::decode(&bytes) else { continue };

        // What is accepted must be a file that we could have written, and safe to use.
        accepted += 1;
        assert_eq!(encode(&tensors).unwrap(), bytes);
        for (_, mut seen) in tensors {
            let grown =
                seen.merge(&seen.clone()).and(seen.observe(cpu, &[1.0_f32][..accepted % 2]));
            assert!(matches!(grown, Ok(()) | Err(Error::Overflow)));
            let filter = Filter::default().skip_non_finite(true).keep_masks(rng.int(0..=1) == 0);
            let Ok(kept) = seen.distribution(filter) else { continue };
            let grid = rng.pick(&[Grid::I8, Grid::I8_SYMMETRIC]);
            let range = kept.range(cpu, rng.pick(&methods()), grid).unwrap();
            let outlier = kept.outlier(grid).map_or(0.0, |outlier| outlier.bulk_sqnr_clipped);
            let figures =
                [kept.estimate(range, grid).sqnr, kept.std(), kept.kld(cpu, &kept), outlier];
            assert!(!figures.iter().any(|figure| figure.is_nan()), "{bytes:?}");
        }
    }
    accepted
}

#[test]
fn mutants_with_a_repaired_checksum_are_refused_or_sound() {
    let count = testkit::cases(10_000);
    assert!(check_mutants(count) > count / 50, "too few mutants get past the reader to test it");
}

#[test]
#[ignore = "takes ten seconds or more"]
fn a_million_mutants_are_refused_or_sound() {
    println!("{} were accepted", check_mutants(1_000_000));
}
