//! Elementwise operators of several inputs. Integers are computed in 64 bits, and wrap as their type.

use super::broadcast::{Walk, common_shape, zip, zip_into};
use super::call::Call;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::tensor::{Data, Tensor, map_buffers};

/// Folds the inputs from left to right.
pub(super) fn arithmetic(call: &mut Call) -> Result<Tensor> {
    let (count, first) = (call.inputs.len(), call.take(0)?);
    let is_variadic = matches!(call.node.op_type(), "Sum" | "Mean" | "Max" | "Min");
    ensure!(is_variadic || count == 2, "expected 2 inputs, found {count}");
    let result = (1..count).try_fold(first, |a, index| {
        let b = call.take(index)?;
        combine(call, call.node.op_type(), a, &b)
    })?;
    if call.node.is("Mean") {
        let count = Tensor::new(result.element, &[], vec![count as f32]);
        return combine(call, "Div", result, &count);
    }
    Ok(result)
}

pub(super) fn clip(call: &mut Call) -> Result<Tensor> {
    let x = call.take(0)?;
    [(1, "Max"), (2, "Min")].into_iter().try_fold(x, |x, (index, operator)| {
        match call.optional(index) {
            Some(bound) => combine(call, operator, x, &bound.clone().reshaped(&[])?),
            None => Ok(x),
        }
    })
}

/// The ONNX operator of this name, on two tensors.
pub(super) fn combine(call: &Call, operator: &str, a: Tensor, b: &Tensor) -> Result<Tensor> {
    let (shape, element) = (common_shape(&a.shape, &b.shape)?, a.element);
    if operator == "Pow" && element.is_float() != b.element.is_float() {
        let (a, b) = (a.cast(Element::F32), b.clone().cast(Element::F32));
        return Ok(combine(call, operator, a, &b)?.cast(element));
    }
    if !element.is_float() {
        call.reserve(&shape, size_of::<i64>())?;
        let (left, right) = (a.integers()?, b.integers()?);
        ensure!(!matches!(operator, "Div" | "Mod") || !right.contains(&0), "a division by zero");
        if element == Element::U64 && left.iter().chain(&*right).any(|&value| value < 0) {
            return call.unsupported("UINT64 values past 2^63");
        }
        let f = on_integers(call, operator)?;
        return Ok(Tensor::wrapping(
            element,
            &shape,
            zip(&shape, (&a.shape, &left), (&b.shape, &right), f),
        ));
    }
    call.reserve(&shape, size_of::<f32>())?;
    let right = (&b.shape[..], b.floats()?);
    let Data::F32(left) = a.data else { return call.unsupported("mixed types") };
    let left = (&a.shape[..], left);
    let values = match operator {
        "Add" | "Sum" | "Mean" => zip_into(&shape, left, right, |x, y| x + y),
        "Sub" => zip_into(&shape, left, right, |x, y| x - y),
        "Mul" => zip_into(&shape, left, right, |x, y| x * y),
        "Div" => zip_into(&shape, left, right, |x, y| x / y),
        "Max" => zip_into(&shape, left, right, |x, y| if y > x || y.is_nan() { y } else { x }),
        "Min" => zip_into(&shape, left, right, |x, y| if y < x || y.is_nan() { y } else { x }),
        "PRelu" => zip_into(&shape, left, right, |x, y| if x < 0.0 { x * y } else { x }),
        "Pow" if right.1 == [2.0] => zip_into(&shape, left, right, |x, _| x * x),
        "Pow" if right.1 == [3.0] => zip_into(&shape, left, right, |x, _| x * x * x),
        "Pow" => zip_into(&shape, left, right, f32::powf),
        "Mod" if call.node.flag("fmod") => zip_into(&shape, left, right, |x, y| x % y),
        "Mod" => zip_into(&shape, left, right, |x, y| match x % y {
            0.0 => 0f32.copysign(y),
            rest if (rest < 0.0) != (y < 0.0) => rest + y,
            rest => rest,
        }),
        _ => return call.unsupported(format!("inputs of type {element}")),
    };
    Ok(Tensor::new(element, &shape, values))
}

fn on_integers(call: &Call, operator: &str) -> Result<fn(i64, i64) -> i64> {
    Ok(match operator {
        "Add" | "Sum" => i64::wrapping_add,
        "Sub" => i64::wrapping_sub,
        "Mul" => i64::wrapping_mul,
        "Div" => i64::wrapping_div,
        "Max" => i64::max,
        "Min" => i64::min,
        "And" | "BitwiseAnd" => |x, y| x & y,
        "Or" | "BitwiseOr" => |x, y| x | y,
        "Xor" | "BitwiseXor" => |x, y| x ^ y,
        "PRelu" => |x, y| if x < 0 { x.wrapping_mul(y) } else { x },
        "Pow" => |x, y| match u32::try_from(y) {
            Ok(power) => x.wrapping_pow(power),
            Err(_) => (x as f64).powf(y as f64) as i64,
        },
        "Mod" if call.node.flag("fmod") => i64::wrapping_rem,
        "Mod" => |x, y| match x.wrapping_rem(y) {
            rest if rest != 0 && (rest < 0) != (y < 0) => rest + y,
            rest => rest,
        },
        _ => return call.unsupported("inputs that are integers"),
    })
}

pub(super) fn compare(call: &mut Call) -> Result<Tensor> {
    let (a, b) = (call.input(0)?, call.input(1)?);
    let shape = common_shape(&a.shape, &b.shape)?;
    call.reserve(&shape, 1)?;
    let name = call.node.op_type();
    let holds = ["Less", "Equal", "Greater"].map(|relation| name.contains(relation));
    fn test<T: PartialOrd>([less, equal, greater]: [bool; 3]) -> impl Fn(T, T) -> u8 {
        move |x, y| u8::from(less & (x < y) | equal & (x == y) | greater & (x > y))
    }
    let values = if a.element.is_float() {
        zip(&shape, (&a.shape, a.floats()?), (&b.shape, b.floats()?), test(holds))
    } else {
        zip(&shape, (&a.shape, &a.integers()?), (&b.shape, &b.integers()?), test(holds))
    };
    Ok(Tensor::new(Element::Bool, &shape, values))
}

/// `Where`.
pub(super) fn choose(call: &mut Call) -> Result<Tensor> {
    let (condition, a, b) = (call.input(0)?, call.input(1)?, call.input(2)?);
    let Data::U8(flags) = &condition.data else { return call.unsupported("its condition's type") };
    let shape = common_shape(&condition.shape, &common_shape(&a.shape, &b.shape)?)?;
    let count = call.reserve(&shape, a.width())?;
    let walk = Walk::broadcast(&shape, [&condition.shape, &a.shape, &b.shape]);
    let [flag_step, a_step, b_step] = walk.steps.map(|step| step as usize);
    let data = map_buffers!([a, b], |parts| {
        let (a, b, mut out) = (parts[0], parts[1], Vec::with_capacity(count));
        walk.rows([0; 3], &mut |[i, j, k]| {
            // Masking, the usual case, has a loop that the compiler makes vectors of.
            if walk.steps == [1, 0, 1] {
                let (yes, row) = (a[j], flags[i..][..walk.len].iter().zip(&b[k..]));
                return out.extend(row.map(|(&flag, &no)| if flag != 0 { yes } else { no }));
            }
            out.extend((0..walk.len).map(|n| {
                let (yes, no) = (a[j + n * a_step], b[k + n * b_step]);
                if flags[i + n * flag_step] != 0 { yes } else { no }
            }));
        });
        out
    });
    Ok(Tensor::new(a.element, &shape, data))
}
