//! The tensors that go into a model and come out of it.

use std::borrow::Cow;

use half::{bf16, f16};

use super::buffer::{Data, each_buffer};
use crate::element::Element;
use crate::error::{Result, ensure};

/// A shape, an element type and values in row-major order. A clone shares the values.
///
/// Floats of every width are held as `f32`.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub(crate) element: Element,
    pub(crate) shape: Vec<usize>,
    pub(crate) data: Data,
}

/// `None` if it overflows, even when another extent is 0: strides would overflow then too.
pub(crate) fn element_count(shape: &[usize]) -> Option<usize> {
    let most = shape.iter().try_fold(1isize, |count, &extent| {
        count.checked_mul(isize::try_from(extent.max(1)).ok()?)
    })?;
    Some(if shape.contains(&0) { 0 } else { most as usize })
}

impl Tensor {
    /// A tensor for an input of any float type.
    ///
    /// # Errors
    /// If the shape does not hold this many values.
    pub fn from_floats(shape: &[usize], values: Vec<f32>) -> Result<Self> {
        Self::new(Element::F32, shape, values).checked()
    }

    /// A tensor of integers or booleans.
    ///
    /// # Errors
    /// If the shape does not hold this many values, or one of them does not fit the element type.
    pub fn from_integers(element: Element, shape: &[usize], values: Vec<i64>) -> Result<Self> {
        ensure!(element.is_integer(), "{element} is not a type of integers");
        let wrap = element.wrap();
        let fits = |value: i64| wrap(value) == value && (element != Element::U64 || value >= 0);
        if let Some(value) = values.iter().find(|&&value| !fits(value)) {
            ensure!(element != Element::Bool, "expected booleans, found {value}");
            ensure!(false, "expected integers that fit in {element}, found {value}");
        }
        Self::wrapping(element, shape, values).checked()
    }

    /// The element type that the model gives it. It is [`Element::Undefined`] for what is not a
    /// tensor of numbers, such as a sequence, and such a value is empty.
    pub fn element(&self) -> Element {
        self.element
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The values, if they are floats.
    pub fn as_floats(&self) -> Option<&[f32]> {
        if let Data::F32(values) = &self.data { Some(values) } else { None }
    }

    /// The values, if they are floats. They are copied only if something shares them.
    pub fn into_floats(self) -> Option<Vec<f32>> {
        if let Data::F32(values) = self.data { Some(values.into_vec()) } else { None }
    }

    /// The values, if they are integers or booleans.
    pub fn to_integers(&self) -> Option<Cow<'_, [i64]>> {
        fn widen<T: Copy + Into<i64>>(values: &[T]) -> Cow<'_, [i64]> {
            values.iter().map(|&value| value.into()).collect()
        }
        Some(match &self.data {
            _ if !self.element.is_integer() => return None,
            Data::F32(_) => return None,
            Data::I64(values) => Cow::Borrowed(&values[..]),
            Data::I32(values) => widen(values),
            Data::I8(values) => widen(values),
            Data::U8(values) => widen(values),
        })
    }

    /// The data must suit the element type and the shape.
    pub(crate) fn new(element: Element, shape: &[usize], data: impl Into<Data>) -> Self {
        Self { element, shape: shape.into(), data: data.into() }
    }

    /// Stands for a value that is not a tensor of numbers.
    pub(crate) fn undefined() -> Self {
        Self::new(Element::Undefined, &[0], Vec::<u8>::new())
    }

    /// A list of `INT64`, as shapes and axes are.
    pub(crate) fn list(values: &[i64]) -> Self {
        Self::new(Element::I64, &[values.len()], values.to_vec())
    }

    /// Integers of the given type, from their low bits.
    pub(crate) fn wrapping(
        element: Element,
        shape: &[usize],
        values: impl IntoIterator<Item = i64>,
    ) -> Self {
        use Element::{Bool, I2, I4, I8, I16, I32, U2, U4, U8, U16};
        let values = values.into_iter().map(element.wrap());
        let data: Data = match element {
            Bool | U2 | U4 | U8 => Vec::from_iter(values.map(|value| value as u8)).into(),
            I2 | I4 | I8 => Vec::from_iter(values.map(|value| value as i8)).into(),
            I16 | U16 | I32 => Vec::from_iter(values.map(|value| value as i32)).into(),
            _ => Vec::from_iter(values).into(),
        };
        Self::new(element, shape, data)
    }

    /// Floats of the given type, each rounded to its nearest.
    pub(crate) fn rounding(element: Element, shape: &[usize], mut values: Vec<f32>) -> Self {
        match element {
            Element::F16 => values.iter_mut().for_each(|x| *x = f16::from_f32(*x).to_f32()),
            Element::Bf16 => values.iter_mut().for_each(|x| *x = bf16::from_f32(*x).to_f32()),
            _ => {}
        }
        Self::new(element, shape, values)
    }

    pub(crate) fn len(&self) -> usize {
        each_buffer!(&self.data, values => values.len())
    }

    /// How much memory the values take.
    pub(crate) fn byte_len(&self) -> usize {
        each_buffer!(&self.data, values => size_of_val(&values[..]))
    }

    /// The same values in another shape.
    pub(crate) fn reshaped(self, shape: &[usize]) -> Result<Self> {
        Self { shape: shape.into(), ..self }.checked()
    }

    pub(crate) fn checked(self) -> Result<Self> {
        let (shape, len) = (&self.shape, self.len());
        ensure!(element_count(shape) == Some(len), "{len} values do not have the shape {shape:?}");
        Ok(self)
    }
}
