//! Every operation, lane by lane on edge values, on every back end.

mod across;
mod arithmetic;
mod convert;
mod dispatch;
mod drivers;
mod edges;
mod masks;
mod matrix_unit;
mod memory;
mod products;

/// Declares a kernel with the given fields, whose body sees them and the token by name.
macro_rules! kernel {
    ($name:ident[$($generics:tt)*][$($arguments:tt)*]($($field:ident: $type:ty),*) -> $output:ty = |$simd:ident| $body:expr) => {
        struct $name<$($generics)*>($($type),*);

        impl<$($generics)*> gi_intrinsics::Kernel for $name<$($arguments)*> {
            type Output = $output;

            #[inline(always)]
            fn run<S: gi_intrinsics::Simd>(self, $simd: S) -> $output {
                let Self($($field),*) = self;
                $body
            }
        }
    };
}

use kernel;
