//! Parameters that a host makes and a device reads back from bytes.

use qkernels::activation::{Function, Table};
use qkernels::softmax::{FloatTable, IntegerTable};
use qkernels::{AccRequantizer, Error};

use crate::params;

/// All that a table holds.
fn fields(value: impl std::fmt::Debug) -> String {
    format!("{value:?}")
}

#[test]
fn requantizers_come_back_as_they_were() {
    let output = params::<u8>(0.1, 200).with_clamp(7, 250).unwrap();
    let each = [
        AccRequantizer::fixed(0.5, 0.003, output),
        AccRequantizer::fixed(9.0, 2.0, output),
        AccRequantizer::float(0.5, 0.003, output),
    ];
    let each = each.map(Result::unwrap);
    let bytes = each.map(AccRequantizer::to_bytes).concat();
    assert_eq!(fields(AccRequantizer::<u8>::from_bytes::<3>(&bytes).unwrap()), fields(each));

    assert_eq!(AccRequantizer::<u8>::from_bytes::<2>(&bytes).unwrap_err(), Error::PackedForm);
    // A negative mantissa, an exponent out of range, and a reversed clamp.
    for (at, byte) in [(3, 0x80), (4, 31), (6, 0x7f)] {
        let mut damaged = each[0].to_bytes();
        damaged[at] = byte;
        assert_eq!(AccRequantizer::<u8>::from_bytes::<1>(&damaged).unwrap_err(), Error::PackedForm);
    }
}

#[test]
fn tables_come_back_as_they_were() {
    let output = params::<i8>(1.0 / 256.0, -128).with_clamp(-120, 100).unwrap();
    let tanh = Table::new(Function::Tanh, params::<u8>(0.02, 9), output);
    assert_eq!(Table::from_bytes(*tanh.as_bytes()), tanh);

    let (float, integer) =
        (FloatTable::new(0.1, 2.0, output).unwrap(), IntegerTable::new(0.1, 2.0, output).unwrap());
    let (of_float, of_integer) = (float.to_bytes(), integer.to_bytes());
    let (of_float, of_integer) = (of_float.as_ref(), of_integer.as_ref());
    assert_eq!(fields(FloatTable::<i8>::from_bytes(of_float).unwrap()), fields(float));
    assert_eq!(fields(IntegerTable::<i8>::from_bytes(of_integer).unwrap()), fields(integer));

    assert_eq!(FloatTable::<u8>::from_bytes(of_float).unwrap_err(), Error::PackedForm);
    assert_eq!(FloatTable::<i8>::from_bytes(of_integer).unwrap_err(), Error::PackedForm);
    assert_eq!(FloatTable::<i8>::from_bytes(&of_float[1..]).unwrap_err(), Error::PackedForm);
}
