//! Divides and rotates the input of a product, and undoes that in the rows of a table.

use qcalib::layer::Rotation;
use qcalib_plan::Transform;

use crate::graph::Editor;
use crate::tensor::transposed;

/// The tensor that the product's codes are to meet. All readers of `input` that have a transform
/// have the same one.
pub(super) fn transformed(editor: &mut Editor, input: &str, transform: &Transform) -> String {
    if *transform == Transform::default() {
        return input.into();
    }
    editor.once(format!("{input} transformed"), |editor| {
        let smoothed = divided(editor, input, &transform.factors);
        match &transform.rotation {
            Some(rotation) => rotated(editor, &smoothed, rotation, Direction::Forth),
            None => smoothed,
        }
    })
}

/// Rows of weights that a product has transformed, as they were before.
pub(super) fn untransformed(editor: &mut Editor, rows: &str, transform: &Transform) -> String {
    let unrotated = match &transform.rotation {
        Some(rotation) => rotated(editor, rows, rotation, Direction::Back),
        None => rows.into(),
    };
    divided(editor, &unrotated, &transform.factors)
}

fn divided(editor: &mut Editor, rows: &str, factors: &[f32]) -> String {
    if factors.is_empty() {
        return rows.into();
    }
    let inverses = Vec::from_iter(factors.iter().map(|factor| factor.recip()));
    let inverses = editor.floats(&format!("{rows}_factors"), &[inverses.len()], inverses);
    editor.node("Mul", &[rows, &inverses], &format!("{rows}_smoothed"))
}

enum Direction {
    Forth,
    Back,
}

fn rotated(editor: &mut Editor, rows: &str, rotation: &Rotation, direction: Direction) -> String {
    let block = rotation.block();
    let (name, matrix) = match direction {
        Direction::Forth => (format!("rotation_{block}"), rotation.matrix().into()),
        Direction::Back => {
            (format!("inverse_rotation_{block}"), transposed(rotation.matrix(), block))
        }
    };
    let store = |editor: &mut Editor| editor.floats(&name, &[block, block], matrix);
    let matrix = editor.in_main(|editor| editor.once(name.clone(), store));
    let shape = editor.list(&[-1, block as i64]);
    let blocks = editor.node("Reshape", &[rows, &shape], &format!("{rows}_blocks"));
    let mixed = editor.node("MatMul", &[&blocks, &matrix], &format!("{rows}_mixed"));
    editor.reshape_like(&mixed, rows, &format!("{rows}_rotated"))
}
