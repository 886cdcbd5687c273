//! Requantize.

use qkernels::{Code, Error, Multiplier, QuantParams, Requantizer, requantize};
use testkit::{Rng, cases, check_map, check_values};

use crate::{any_params, code, multiplier, params};

fn ratio<I: Code, O: Code>(
    input: QuantParams<I>,
    output: QuantParams<O>,
) -> Result<Multiplier, Error> {
    Multiplier::new(f64::from(input.scale()) / f64::from(output.scale()))
}

fn reference<I: Code, O: Code>(x: I, input: QuantParams<I>, output: QuantParams<O>) -> O {
    let x: i32 = x.into();
    code(
        multiplier::reference(x - input.zero_point(), ratio(input, output).unwrap()).into(),
        output,
    )
}

#[test]
fn every_code_for_many_scales() {
    fn check<I: Code, O: Code>(rng: &mut Rng) {
        let (input, output) = (any_params::<I>(rng), any_params::<O>(rng));
        let x: Vec<I> = (0..=255u8).map(bytemuck::cast).collect();
        match Requantizer::new(input, output) {
            Ok(prepared) => {
                check_values(
                    &x,
                    |cpu, x, out| requantize(cpu, x, &prepared, out).unwrap(),
                    |x| reference(x, input, output),
                );
            }
            Err(error) => assert_eq!(ratio(input, output), Err(error)),
        }
    }
    let mut rng = Rng::new(1);
    for _ in 0..cases(1000) {
        check::<i8, i8>(&mut rng);
        check::<i8, u8>(&mut rng);
        check::<u8, i8>(&mut rng);
        check::<u8, u8>(&mut rng);
    }
}

#[test]
fn every_length() {
    let (input, output) = (params::<i8>(0.02, 9), params::<u8>(0.03, 100));
    let prepared = Requantizer::new(input, output).unwrap();
    check_map(
        Rng::bits,
        |cpu, x, out| requantize(cpu, x, &prepared, out).unwrap(),
        |x| reference(x, input, output),
    );
}
