//! Ranges, grids, axes and parameters.

use proptest::prelude::*;
use qkernels::{Axis, Error, Grid, QuantParams, Range, choose_params};

proptest! {
    #![proptest_config(testkit::property_config(500))]

    #[test]
    fn the_grid_covers_the_range_to_half_a_step(
        ends in prop::array::uniform2(prop::num::f32::NORMAL | prop::num::f32::ZERO),
        least in -40_000..40_000,
        steps in 2..70_000,
        symmetric: bool,
    ) {
        let grid = if symmetric { Grid::symmetric } else { Grid::asymmetric }(least, least + steps).unwrap();
        let range = Range::new(ends[0].min(ends[1]), ends[0].max(ends[1])).unwrap();
        let (scale, zero_point) = choose_params(range, grid);
        prop_assert!(scale.is_normal() && (grid.least()..=grid.greatest()).contains(&zero_point));
        for end in ends {
            let code = f64::from(end) / f64::from(scale) + f64::from(zero_point - least);
            prop_assert!((-0.51..=f64::from(steps) + 0.51).contains(&code));
        }
    }
}

#[test]
fn an_all_zero_range_gets_a_usable_scale() {
    let zero = Range::new(0.0, 0.0).unwrap();
    assert_eq!(choose_params(zero, Grid::U8_SYMMETRIC), (1.0, 0));
    assert_eq!(choose_params(zero, Grid::asymmetric(1, 255).unwrap()), (1.0, 1));
}

#[test]
fn bad_values_are_refused_when_built() {
    for (low, high) in [(1.0, -1.0), (f32::NAN, 0.0), (0.0, f32::INFINITY)] {
        assert!(matches!(Range::new(low, high), Err(Error::Range { .. })));
    }
    for scale in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        assert!(matches!(QuantParams::<i8>::from_scale(scale, 0), Err(Error::Scale(_))));
    }
    assert_eq!(QuantParams::<i8>::from_scale(1.0, 128), Err(Error::ZeroPoint(128)));
    assert_eq!(QuantParams::<u8>::from_scale(1.0, -1), Err(Error::ZeroPoint(-1)));
    assert_eq!(QuantParams::<i32>::from_scale(1.0, 1), Err(Error::ZeroPoint(1)));
    let unit = Range::new(0.0, 1.0).unwrap();
    assert_eq!(
        QuantParams::<i8>::new(unit, Grid::U8),
        Err(Error::Codes { least: 0, greatest: 255 })
    );
    assert_eq!(
        crate::params::<i8>(1.0, 0).with_clamp(5, 4),
        Err(Error::Codes { least: 5, greatest: 4 })
    );
    assert!(Grid::symmetric(0, 1).is_err() && Grid::asymmetric(i32::MAX, i32::MIN).is_err());
    assert!(Grid::asymmetric(i32::MIN, i32::MAX).is_ok());
}

#[test]
fn bad_shapes_are_refused() {
    assert_eq!(Axis::of(&[2, 3], 2), Err(Error::NoSuchAxis { axis: 2, rank: 2 }));
    assert_eq!(Axis::of(&[], usize::MAX), Err(Error::NoSuchAxis { axis: usize::MAX, rank: 0 }));
    assert_eq!(Axis::of(&[usize::MAX, 2, 1], 2), Err(Error::ShapeOverflow));
    assert_eq!(Axis::new(usize::MAX, 0, 2), Err(Error::ShapeOverflow));
}
