//! The steps for weights alone: how far the Hessian is trusted.

use qcalib::layer::{Compensation, Lattice};
use qcalib::{Cpu, Levels, Step};
use qcalib_plan::{Compensated, Reason, Result, Split, Storage, compensate};
use testkit::Rng;

use crate::chain::{Chain, Layer};

const WIDTH: usize = 64;

/// Four bits, with one scale for all.
struct Int4;

impl Storage for Int4 {
    fn restore(&self, _: usize, rows: &[f32], compensation: &Compensation) -> Result<Vec<f32>> {
        let steps = &vec![Step { scale: 0.06, offset: 0.0 }; rows.len() / WIDTH];
        let levels = Levels::Integers { least: -8, greatest: 7 };
        Ok(compensation.round(Cpu::detect(), rows, Lattice { levels, group: WIDTH, steps })?)
    }
}

/// Rows in which each input mostly follows one of `causes` numbers.
fn feed(seed: u64, causes: usize) -> Vec<f32> {
    let mut rng = Rng::new(seed);
    let row = |_| {
        let drawn = rng.vec(causes, Rng::gaussian);
        Vec::from_iter((0..WIDTH).map(|input| drawn[input % causes] + 0.1 * rng.gaussian()))
    };
    (0..300).flat_map(row).collect()
}

fn compensated(chain: &mut Chain) -> Vec<Option<Compensated>> {
    let split = Split { fitting: vec![0], held_out: vec![1], is_made_up: false };
    compensate(chain, &Int4, &split, &()).unwrap()
}

#[test]
fn covariances_are_trusted_only_if_held_out_rows_have_them_too() {
    let damping = |held_out_causes| {
        let feeds = vec![feed(1, 4), feed(2, held_out_causes)];
        let mut chain = Chain::new(vec![Layer::random(0, WIDTH, WIDTH)], feeds);
        compensated(&mut chain).remove(0).unwrap().damping
    };
    assert!(damping(4) < 1.0);
    assert_eq!(damping(WIDTH), f32::INFINITY);
}

#[test]
fn a_site_that_is_kept_gets_nothing_and_each_run_is_made_once() {
    let layers = vec![Layer::random(0, WIDTH, WIDTH), Layer::random(1, WIDTH, WIDTH)];
    let mut chain = Chain::new(layers, vec![feed(1, 4), feed(2, 4)]);
    chain.network.sites[0].untouchable = Some(Reason::Kept);
    assert!(matches!(compensated(&mut chain)[..], [None, Some(_)]));
    assert_eq!(*chain.watched.lock().unwrap(), [0, 1]);
}
