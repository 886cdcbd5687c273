//! Moves transforms into the weights of earlier layers, where they take no time.

use super::draft::Draft;
use crate::error::Result;
use crate::subject::Subject;
use crate::transform::Transform;

pub(super) fn fold_transforms(subject: &mut dyn Subject, draft: &mut Draft) -> Result<()> {
    let mut transforms = Vec::new();
    for (site, width) in subject.foldable_widths() {
        let transform = &*draft.roles[site].transform;
        if *transform != Transform::default() && width.is_multiple_of(transform.block().max(1)) {
            transforms.push((site, transform));
        }
    }
    if !subject.fold_transforms(&transforms)? {
        return Ok(());
    }
    for site in Vec::from_iter(transforms.into_iter().map(|(site, _)| site)) {
        let role = &mut draft.roles[site];
        role.folded_rotation = std::mem::take(&mut role.transform).block();
    }
    Ok(())
}
