//! Adding and multiplying tensors of different shapes.

use gi_intrinsics::Cpu;

use crate::{
    Adder, Code, Error, MulParams, add,
    elementwise::GRAIN,
    error::{MOST_AXES, check_len},
    mul,
    target::BySystem,
};

/// The elements that are spelt out at a time.
const TILE: usize = BySystem { hosted: 4096, bare_metal: 512, microcontroller: 64 }.here();

/// Two shapes, matched by NumPy's rules: from the last axis on, extents are equal or one is 1.
///
/// ```
/// use qkernels::{Adder, Broadcast, Cpu, QuantParams, add_broadcast};
///
/// let shapes = Broadcast::new(&[2, 1], &[3])?;
/// assert_eq!(shapes.output_shape(), [2, 3]);
///
/// let whole = QuantParams::<i8>::from_scale(1.0, 0)?;
/// let mut sums = [0; 6];
/// add_broadcast(Cpu::detect(), &[10, 20], &[1, 2, 3], &shapes, &Adder::new(whole, whole, whole)?, &mut sums)?;
/// assert_eq!(sums, [11, 12, 13, 21, 22, 23]);
/// # Ok::<(), qkernels::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Broadcast {
    shape: [usize; MOST_AXES],
    rank: usize,
    len: usize,
    operands: [Operand; 2],
}

/// An input as the output sees it. Axes are merged so that, from the innermost on, it has and
/// lacks them by turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Operand {
    extents: [usize; MOST_AXES],
    rank: usize,
    has_innermost: bool,
    len: usize,
}

impl Broadcast {
    /// The shapes of the two inputs.
    ///
    /// # Errors
    /// [`Error::Broadcast`]; [`Error::Rank`]; [`Error::ShapeOverflow`].
    pub fn new(a: &[usize], b: &[usize]) -> Result<Self, Error> {
        let rank = a.len().max(b.len());
        if rank > MOST_AXES {
            return Err(Error::Rank(rank));
        }
        let (mut shape, mut len) = ([1; MOST_AXES], 1usize);
        let mut operands = [Operand { extents: [1; _], rank: 0, has_innermost: true, len: 1 }; 2];
        for from_end in 0..rank {
            let extents = [a, b].map(|shape| shape.iter().nth_back(from_end).copied().unwrap_or(1));
            let extent = match extents {
                [1, other] | [other, 1] => other,
                [a, b] if a == b => a,
                [a, b] => return Err(Error::Broadcast { a, b }),
            };
            shape[rank - 1 - from_end] = extent;
            len = len.checked_mul(extent.max(1)).ok_or(Error::ShapeOverflow)?;
            for (operand, own) in operands.iter_mut().zip(extents) {
                operand.push(extent, own);
            }
        }
        Ok(Self { shape, rank, len: shape.iter().product(), operands })
    }

    /// The shape of the result.
    pub fn output_shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    /// Calls `kernel` on stretches of both inputs, spelt out where they repeat.
    fn zip<Q: Code>(
        &self,
        cpu: Cpu,
        inputs: [&[Q]; 2],
        out: &mut [Q],
        kernel: impl Fn(&[Q], &[Q], &mut [Q]) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        check_len(self.operands[0].len, inputs[0].len())?;
        check_len(self.operands[1].len, inputs[1].len())?;
        check_len(self.len, out.len())?;
        if out.is_empty() {
            return Ok(());
        }
        // A tile of whole periods is filled only once.
        let periods = self.operands.map(|operand| operand.period());
        let period = periods.into_iter().filter(|&period| period <= TILE).max().unwrap_or(1);
        let step = TILE / period * period;
        cpu.for_each_part(out, GRAIN.next_multiple_of(step), |first, out| {
            let [tile_a, tile_b] = &mut [[Q::default(); TILE]; 2];
            for (index, out) in out.chunks_mut(step).enumerate() {
                let (start, len) = (first + index * step, out.len());
                let is_filled = periods.map(|period| index > 0 && step.is_multiple_of(period));
                let a =
                    self.operands[0].stretch(inputs[0], start, &mut tile_a[..len], is_filled[0]);
                let b =
                    self.operands[1].stretch(inputs[1], start, &mut tile_b[..len], is_filled[1]);
                kernel(a, b, out).expect("the lengths are equal");
            }
        });
        Ok(())
    }
}

impl Operand {
    /// Takes in the next axis outwards, where the output has `extent` and this input its `own`.
    fn push(&mut self, extent: usize, own: usize) {
        self.len *= own;
        if extent == 1 {
            return;
        }
        if self.rank == 0 {
            (self.rank, self.has_innermost) = (1, own == extent);
        } else if self.has(self.rank - 1) != (own == extent) {
            self.rank += 1;
        }
        self.extents[self.rank - 1] *= extent;
    }

    #[inline]
    fn has(&self, axis: usize) -> bool {
        self.has_innermost == axis.is_multiple_of(2)
    }

    /// After this many elements of the output, it repeats.
    fn period(&self) -> usize {
        let axes =
            (0..self.rank).rfind(|&axis| self.has(axis)).map_or(0, |outermost| outermost + 1);
        self.extents[..axes].iter().product()
    }

    /// The index of its element under element `at` of the output.
    #[inline]
    fn index(&self, mut at: usize) -> usize {
        let (mut index, mut stride) = (0, 1);
        for (axis, &extent) in self.extents[..self.rank].iter().enumerate() {
            if self.has(axis) {
                index += at % extent * stride;
                stride *= extent;
            }
            at /= extent;
        }
        index
    }

    /// As many of its elements as `tile` holds, under the output's from `start` on.
    fn stretch<'a, Q: Copy>(
        &self,
        x: &'a [Q],
        start: usize,
        tile: &'a mut [Q],
        is_filled: bool,
    ) -> &'a [Q] {
        let run = self.extents[0];
        if self.has_innermost && self.rank <= 1 {
            return &x[start..][..tile.len()];
        }
        let mut done = if is_filled { tile.len() } else { 0 };
        while done < tile.len() {
            let (index, len) = (self.index(start + done), run - (start + done) % run);
            let end = tile.len().min(done + len);
            if self.has_innermost {
                tile[done..end].copy_from_slice(&x[index..][..end - done]);
            } else {
                tile[done..end].fill(x[index]);
            }
            done = end;
        }
        tile
    }
}

/// [`add`] on tensors of these `shapes`.
///
/// # Errors
/// [`Error::Length`] unless the slices match the shapes.
pub fn add_broadcast<Q: Code>(
    cpu: Cpu,
    a: &[Q],
    b: &[Q],
    shapes: &Broadcast,
    adder: &Adder<Q>,
    out: &mut [Q],
) -> Result<(), Error> {
    shapes.zip(cpu, [a, b], out, |a, b, out| add(cpu, a, b, adder, out))
}

/// [`mul`] on tensors of these `shapes`.
///
/// # Errors
/// [`Error::Length`] unless the slices match the shapes.
pub fn mul_broadcast<Q: Code>(
    cpu: Cpu,
    a: &[Q],
    b: &[Q],
    shapes: &Broadcast,
    params: &MulParams<Q>,
    out: &mut [Q],
) -> Result<(), Error> {
    shapes.zip(cpu, [a, b], out, |a, b, out| mul(cpu, a, b, params, out))
}
