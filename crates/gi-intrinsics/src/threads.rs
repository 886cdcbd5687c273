//! Splitting work so that the result does not depend on the number of threads.

use core::ops::Range;

use crate::Cpu;

impl Cpu {
    /// Calls `body(start, part)` on parts that together cover `data`.
    ///
    /// Without threads there is one part. With them, each has `grain` elements (at least 1), and
    /// the last has the rest.
    #[inline]
    pub fn for_each_part<T: Send>(
        self,
        data: &mut [T],
        grain: usize,
        body: impl Fn(usize, &mut [T]) + Sync,
    ) {
        if cfg!(feature = "rayon") && self.parallel && data.len() > grain {
            self.split_parts(0, data, grain.max(1), &body);
        } else {
            body(0, data);
        }
    }

    /// Cuts `0..len` into ranges of `grain` (at least 1; the last has the rest), calls `body` on
    /// each, and combines neighbours with `merge(earlier, later)`. A `len` of 0 is one empty range.
    ///
    /// The ranges and the order of merging depend only on `len` and `grain`, so a float sum comes
    /// out the same with any number of threads, or none.
    ///
    /// ```
    /// let x: Vec<f64> = (0..1000).map(f64::from).collect();
    /// let cpu = gi_intrinsics::Cpu::detect();
    /// let sum = cpu.fold_ranges(x.len(), 64, |range| x[range].iter().sum::<f64>(), |a, b| a + b);
    /// assert_eq!(sum, 499_500.0);
    /// ```
    #[inline]
    pub fn fold_ranges<R: Send>(
        self,
        len: usize,
        grain: usize,
        body: impl Fn(Range<usize>) -> R + Sync,
        merge: impl Fn(R, R) -> R + Sync,
    ) -> R {
        if len <= grain {
            body(0..len)
        } else {
            self.split_ranges(0..len, grain.max(1), &body, &merge)
        }
    }

    fn split_parts<T: Send>(
        self,
        start: usize,
        data: &mut [T],
        grain: usize,
        body: &(dyn Fn(usize, &mut [T]) + Sync),
    ) {
        if data.len() <= grain {
            return body(start, data);
        }
        let middle = middle(data.len(), grain);
        let (earlier, later) = data.split_at_mut(middle);
        self.join(&mut || self.split_parts(start, earlier, grain, body), &mut || {
            self.split_parts(start + middle, later, grain, body);
        });
    }

    fn split_ranges<R: Send>(
        self,
        range: Range<usize>,
        grain: usize,
        body: &(dyn Fn(Range<usize>) -> R + Sync),
        merge: &(dyn Fn(R, R) -> R + Sync),
    ) -> R {
        if range.len() <= grain {
            return body(range);
        }
        let middle = range.start + middle(range.len(), grain);
        let fold = |half| Some(self.split_ranges(half, grain, body, merge));
        let (mut earlier, mut later) = (None, None);
        self.join(&mut || earlier = fold(range.start..middle), &mut || {
            later = fold(middle..range.end)
        });
        let (earlier, later) = earlier.zip(later).expect("join runs both halves");
        merge(earlier, later)
    }

    /// Not generic, so that rayon's machinery is compiled once.
    fn join(self, first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
        #[cfg(feature = "rayon")]
        if self.parallel {
            rayon::join(first, second);
            return;
        }
        first();
        second();
    }
}

/// The multiple of `grain` that halves the number of parts.
fn middle(len: usize, grain: usize) -> usize {
    len.div_ceil(grain) / 2 * grain
}
