//! Padding a tensor along its axes.

use gi_intrinsics::Cpu;

use crate::{
    Error,
    error::{MOST_AXES, check_len},
};

/// What goes beyond a tensor's ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Border<T> {
    /// This value: LiteRT's `PADV2`, or its `PAD` with the zero point.
    Constant(T),
    /// The mirror image without the outermost element: `c b | a b c | b a`.
    Reflect,
    /// The mirror image with it: `b a | a b c | c b`.
    Symmetric,
}

/// Copies `x`, a row-major tensor of `shape`, with `pads[axis]` elements before and after it along
/// each axis.
///
/// # Errors
/// [`Error::Length`] unless the slices match the shape; [`Error::Rank`]; [`Error::ShapeOverflow`];
/// [`Error::Mirror`] if a mirror image is shorter than its pad.
///
/// ```
/// use qkernels::{Border, Cpu, pad};
///
/// let mut y = [0i8; 8];
/// pad(Cpu::detect(), &[1, 2, 3], &[1, 3], &[[1, 0], [0, 1]], Border::Constant(-5), &mut y)?;
/// assert_eq!(y, [-5, -5, -5, -5, 1, 2, 3, -5]);
/// # Ok::<(), qkernels::Error>(())
/// ```
pub fn pad<T: Copy>(
    _: Cpu,
    x: &[T],
    shape: &[usize],
    pads: &[[usize; 2]],
    border: Border<T>,
    out: &mut [T],
) -> Result<(), Error> {
    if shape.len() > MOST_AXES {
        return Err(Error::Rank(shape.len()));
    }
    check_len(shape.len(), pads.len())?;
    let (mut len, mut padded_len) = (1usize, 1usize);
    for (axis, (&extent, &[before, after])) in shape.iter().zip(pads).enumerate() {
        let longest = match border {
            Border::Constant(_) => usize::MAX,
            Border::Reflect => extent.saturating_sub(1),
            Border::Symmetric => extent,
        };
        if before.max(after) > longest {
            return Err(Error::Mirror { axis });
        }
        let padded = extent.checked_add(before).and_then(|sum| sum.checked_add(after));
        let product = padded.and_then(|padded| padded_len.checked_mul(padded));
        padded_len = product.ok_or(Error::ShapeOverflow)?;
        // No more than the padded length.
        len *= extent;
    }
    check_len(len, x.len())?;
    check_len(padded_len, out.len())?;
    match border {
        Border::Constant(value) if x.is_empty() => out.fill(value),
        _ if x.is_empty() => {}
        _ => {
            // The axes after the last padded one are copied as one.
            let axes = pads.iter().rposition(|&pad| pad != [0, 0]).map_or(0, |last| last + 1);
            copy(x, &shape[..axes], pads, border, out);
        }
    }
    Ok(())
}

fn copy<T: Copy>(x: &[T], shape: &[usize], pads: &[[usize; 2]], border: Border<T>, out: &mut [T]) {
    let Some((&extent, inner_shape)) = shape.split_first() else { return out.copy_from_slice(x) };
    let [before, after] = pads[0];
    let step = out.len() / (before + extent + after);
    let (start, end) = (before * step, (before + extent) * step);
    if inner_shape.is_empty() {
        out[start..end].copy_from_slice(x);
    } else {
        for (x, out) in x.chunks(x.len() / extent).zip(out[start..end].chunks_mut(step)) {
            copy(x, inner_shape, &pads[1..], border, out);
        }
    }
    if let Border::Constant(value) = border {
        out[..start].fill(value);
        return out[end..].fill(value);
    }
    let skipped = usize::from(matches!(border, Border::Reflect));
    for distance in 0..before {
        let from = start + (distance + skipped) * step;
        out.copy_within(from..from + step, start - (distance + 1) * step);
    }
    for distance in 0..after {
        let from = end - (distance + skipped + 1) * step;
        out.copy_within(from..from + step, end + distance * step);
    }
}
