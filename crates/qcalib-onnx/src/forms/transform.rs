//! Divides and rotates the input of a product, once for all of its readers.

use qcalib_plan::Transform;

use crate::graph::Editor;

/// The tensor that the product's codes are to meet. All readers of `input` that have a transform
/// have the same one.
pub(super) fn transformed(editor: &mut Editor, input: &str, transform: &Transform) -> String {
    if *transform == Transform::default() {
        return input.into();
    }
    editor.once(format!("{input} transformed"), |editor| {
        let mut x = input.to_owned();
        if !transform.factors.is_empty() {
            let inverses = Vec::from_iter(transform.factors.iter().map(|factor| factor.recip()));
            let inverses = editor.floats(&format!("{input}_factors"), &[inverses.len()], inverses);
            x = editor.node("Mul", &[&x, &inverses], &format!("{input}_smoothed"));
        }
        if let Some(rotation) = &transform.rotation {
            let block = rotation.block();
            let name = format!("rotation_{block}");
            let store = |editor: &mut Editor| {
                editor.floats(&name, &[block, block], rotation.matrix().into())
            };
            let matrix = editor.in_main(|editor| editor.once(name.clone(), store));
            let shape = editor.list(&[-1, block as i64]);
            let blocks = editor.node("Reshape", &[&x, &shape], &format!("{input}_blocks"));
            let mixed = editor.node("MatMul", &[&blocks, &matrix], &format!("{input}_mixed"));
            x = editor.reshape_like(&mixed, input, &format!("{input}_rotated"));
        }
        x
    })
}
