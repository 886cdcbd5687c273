//! Products of the bytes in a word, for CPUs without vectors.

/// `sum` plus the products of `a` and `b`, wrapping. A Cortex-M4 or M7 takes two at a time.
///
/// ```
/// assert_eq!(gi_intrinsics::dot_word(1, [1, 2, 3, -128], [4, 5, 6, -128]), 16_417);
/// ```
#[inline(always)]
pub fn dot_word(sum: i32, a: [i8; 4], b: [i8; 4]) -> i32 {
    #[cfg(has_dsp)]
    {
        let (a, b) = (bytemuck::must_cast(a), bytemuck::must_cast(b));
        let sum = dsp::dot_halves(sum, dsp::even_bytes(a), dsp::even_bytes(b));
        dsp::dot_halves(sum, dsp::odd_bytes(a), dsp::odd_bytes(b))
    }
    #[cfg(not(has_dsp))]
    {
        let low = i32::from(a[0]) * i32::from(b[0]) + i32::from(a[1]) * i32::from(b[1]);
        let high = i32::from(a[2]) * i32::from(b[2]) + i32::from(a[3]) * i32::from(b[3]);
        sum.wrapping_add(low + high)
    }
}

/// One statement for each instruction, so that the compiler widens a shared operand only once.
#[cfg(has_dsp)]
mod dsp {
    macro_rules! instructions {
        ($($name:ident($($operand:ident),*) = $text:literal;)*) => {$(
            #[inline(always)]
            pub(super) fn $name($($operand: i32),*) -> i32 {
                let result;
                // SAFETY: the target has the instruction. It changes only its result and, if a sum
                // wraps, the saturation flag.
                unsafe { core::arch::asm!($text, lateout(reg) result, $(in(reg) $operand,)* options(pure, nomem, nostack)) };
                result
            }
        )*};
    }

    instructions! {
        even_bytes(word) = "sxtb16 {}, {}";
        odd_bytes(word) = "sxtb16 {}, {}, ror #8";
        dot_halves(sum, a, b) = "smlad {0}, {2}, {3}, {1}";
    }
}
