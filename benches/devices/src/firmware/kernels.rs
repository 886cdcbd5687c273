//! Each kernel as a symbol of its own, which the linker can keep alone to show its size.
//! `run_NAME` is the kernel, and `prepare_NAME` is its set-up where a device might do that itself.

use qkernels::{
    AccRequantizer, Adder, Cpu, Error, QuantParams,
    conv::{self, Geometry},
    linear::{self, Packed, Weights},
    softmax::{self, FloatTable},
};

type Params = QuantParams<i8>;
type Done = Result<(), Error>;

macro_rules! symbols {
    ($($function:item)*) => {$(
        // SAFETY: nothing else in the program has such a name.
        #[unsafe(no_mangle)]
        #[inline(never)]
        $function
    )*};
}

symbols! {
    pub(super) fn prepare_softmax(scale: f32, output: Params) -> Result<FloatTable<i8>, Error> {
        FloatTable::new(scale, 1.0, output)
    }

    pub(super) fn run_softmax(x: &[i8], row: usize, table: &FloatTable<i8>, out: &mut [i8]) -> Done {
        softmax::float_table(Cpu::detect(), x, row, table, out)
    }

    pub(super) fn prepare_requantize(scales: [f32; 2], output: Params) -> Result<AccRequantizer<i8>, Error> {
        AccRequantizer::fixed(scales[0], scales[1], output)
    }

    pub(super) fn run_requantize(x: &[i32], requantizer: &AccRequantizer<i8>, out: &mut [i8]) -> Done {
        qkernels::requantize_acc(Cpu::detect(), x, requantizer, out)
    }

    pub(super) fn prepare_add([a, b, output]: [Params; 3]) -> Result<Adder<i8>, Error> {
        Adder::new(a, b, output)
    }

    pub(super) fn run_add(a: &[i8], b: &[i8], adder: &Adder<i8>, out: &mut [i8]) -> Done {
        qkernels::add(Cpu::detect(), a, b, adder, out)
    }

    fn prepare_matmul<'a>(weights: Weights, input: Params, storage: &'a mut [u8]) -> Result<Packed<i8, &'a mut [u8]>, Error> {
        weights.pack(input, storage)
    }

    pub(super) fn run_matmul(x: &[i8], packed: &Packed<i8, &[u8]>, requantizers: &[AccRequantizer<i8>], out: &mut [i8]) -> Done {
        linear::matmul(Cpu::detect(), x, packed, requantizers, out)
    }

    pub(super) fn run_convolve(
        x: &[i8],
        geometry: &Geometry,
        packed: &Packed<i8, &[u8]>,
        requantizers: &[AccRequantizer<i8>],
        out: &mut [i8],
    ) -> Done {
        conv::convolve(Cpu::detect(), x, geometry, packed, requantizers, out)
    }
}
