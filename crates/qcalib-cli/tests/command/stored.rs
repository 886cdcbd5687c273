//! Files that an earlier version wrote keep opening. Never write them anew.

use safetensors::SafeTensors;

use crate::workspace::{Workspace, assert_near, names};

const HISTOGRAMS: &[u8] = include_bytes!("../stored/version1.qcal");
const WEIGHTS: &[u8] = include_bytes!("../stored/weights.safetensors");
/// What `quantize` made of those.
const CODES: &[u8] = include_bytes!("../stored/codes.safetensors");

#[test]
fn histograms_give_what_they_gave() {
    let work = Workspace::new();
    let result = work.write("a.qcal", HISTOGRAMS).json("calibrate a.qcal --skip-non-finite");
    let tensors = &result["tensors"];
    assert_eq!(names(tensors), ["act", "lone", "overflow", "scores", "zeros"]);
    assert_near(&tensors["act"]["low"], -3.8994216918945312, 0.0);
    assert_near(&tensors["act"]["high"], 2.108288526535034, 0.0);
    assert_near(&tensors["act"]["count"], 128.0, 0.0);
    assert_near(&tensors["overflow"]["non_finite"], 2.0, 0.0);
    assert_near(&tensors["scores"]["masked"], 8.0, 0.0);
}

#[test]
fn codes_and_scales_are_read_and_still_written_so() {
    let work = Workspace::new();
    work.write("old.safetensors", CODES).write("weights.safetensors", WEIGHTS);
    let read = work.json("calibrate old.safetensors");
    assert_near(&read["tensors"]["fc.weight_scale"]["max"], 0.0139445960521698, 0.0);

    work.run("quantize weights.safetensors -o new.safetensors").ok();
    let written = work.read("new.safetensors");
    let [old, new] = [CODES, &written].map(|bytes| SafeTensors::deserialize(bytes).unwrap());
    assert_eq!(old.len(), new.len());
    for (name, tensor) in old.iter() {
        assert_eq!(new.tensor(name).unwrap(), tensor, "{name}");
    }
}
