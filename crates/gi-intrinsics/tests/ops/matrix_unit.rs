//! The product of blocks, where the CPU has a matrix unit.

use bytemuck::{cast, cast_slice};
use gi_intrinsics::{Backend, Cpu, InputBlock, Panel};
use testkit::{Rng, backends};

#[test]
fn only_avx512_has_a_matrix_unit() {
    let mut others = backends().into_iter().filter(|cpu| cpu.backend() != Backend::Avx512);
    assert!(others.all(|cpu| cpu.matrix_unit().is_none()));
}

#[test]
fn blocks_start_from_offsets_or_add_to_the_sums() {
    let Some(unit) = Cpu::detect().matrix_unit() else {
        return eprintln!("skipped: this CPU has no matrix unit");
    };
    let mut rng = Rng::new(1);
    let (x, weights) = (rng.vec(2 * 32 * 64, Rng::bits::<u8>), rng.vec(32 * 128, Rng::bits::<u8>));
    let (x, lines): (&[InputBlock], &[[u8; 128]]) = (cast_slice(&x), cast_slice(&weights));
    // Most sums wrap from here.
    let (offset, before) = (i32::MAX - 1, -7);
    let offsets = &cast([offset; 32]);
    let mut sums = [[before; 70]; 33];
    let panels = [Panel { lines, offsets: Some(offsets) }, Panel { lines, offsets: None }];
    unit.multiply(x, &panels, &mut sums);

    let product = |row: usize, column: usize| -> i32 {
        let term = |k: usize| {
            let weight = lines[k / 4][4 * column + k % 4] as i8;
            i32::from(x[k / 64][row][k % 64]) * i32::from(weight)
        };
        (0..128).map(term).sum()
    };
    for (row, sums) in sums.iter().enumerate() {
        for (column, &sum) in sums.iter().enumerate() {
            let want = match (row, column) {
                (..32, ..32) => offset.wrapping_add(product(row, column)),
                (..32, 32..64) => before + product(row, column - 32),
                _ => before,
            };
            assert_eq!(sum, want, "row {row}, column {column}");
        }
    }
}
