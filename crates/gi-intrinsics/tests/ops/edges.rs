//! The values that operations go wrong on.

use gi_intrinsics::Lane;
use testkit::Rng;

pub(crate) trait Edges: Lane {
    fn edges() -> Vec<Self>;
}

macro_rules! integers {
    ($($t:ty),*) => {$(
        impl Edges for $t {
            /// Both signs around the limits of every width, and shift counts.
            fn edges() -> Vec<Self> {
                let powers = [0, 3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 63].into_iter().filter(|&bits| bits < Self::BITS);
                let around = powers.flat_map(|bits| [-1, 0, 1].map(|step| (1i128 << bits) + step));
                let mut edges: Vec<_> = around.flat_map(|x| [x as Self, -x as Self]).collect();
                edges.extend(Rng::new(3).vec(5, Rng::bits::<Self>));
                edges
            }
        }
    )*};
}

macro_rules! floats {
    ($($t:ty),*) => {$(
        impl Edges for $t {
            fn edges() -> Vec<Self> {
                let limits = [0.0, Self::from_bits(1), Self::MIN_POSITIVE, Self::MAX, Self::INFINITY, Self::NAN];
                let ties = [0.5, 1.5, 2.5, 8_388_607.5, 2_147_483_647.5, 2_147_483_648.5f64].map(|x| x as Self);
                let others = [1.0, 0.1, 1.0 + Self::EPSILON, 3e9, 2_147_483_648.0];
                let near_ties = ties.into_iter().flat_map(|x| [x.next_down(), x, x.next_up()]);
                limits.into_iter().chain(near_ties).chain(others).flat_map(|x| [x, -x]).collect()
            }
        }
    )*};
}

integers!(i8, u8, i16, u16, i32, u32, i64, u64);
floats!(f32, f64);

/// Every ordered pair of edge values.
pub(crate) fn pairs<T: Edges>() -> (Vec<T>, Vec<T>) {
    let edges = T::edges();
    edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).unzip()
}

/// The same bits, or both NaN: unlike `==`, it tells the zeros apart.
pub(crate) fn identical<T: Lane>(got: &T, want: &T) -> bool {
    bytemuck::bytes_of(got) == bytemuck::bytes_of(want) || got != want && testkit::same(got, want)
}
