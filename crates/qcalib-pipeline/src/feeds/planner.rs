//! Lets the planner use a job's feeds.

use qcalib_onnx::Tensor;

use super::set::Feeds;

impl qcalib_onnx::quantize::Feeds for Feeds {
    fn count(&self) -> usize {
        self.len()
    }

    fn inputs(&self, index: usize) -> qcalib_plan::Result<Vec<Tensor>> {
        self.get(index).map_err(qcalib_plan::Error::outside)
    }

    fn origin(&self, index: usize) -> String {
        self.origin(index).display().to_string()
    }
}
