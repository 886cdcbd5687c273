//! Turns rows of weights into the bytes of a type.

use qcalib::layer::{Compensation, Lattice};
use qcalib::{Cpu, Step};
use qkernels::ggml::{self, Format};

use super::types::{Coding, Type};
use crate::error::{Result, bail, ensure};
use crate::floats::{are_finite, to_bytes};

const TOO_LARGE: &str = "its values are too large for 16-bit floats: pass over it with --exclude";

/// Takes whole blocks, and rounds them to nearest. With a `compensation` it takes whole rows.
pub(super) fn encode(
    cpu: Cpu,
    rows: &[f32],
    kind: Type,
    compensation: Option<&Compensation>,
) -> Result<Vec<u8>> {
    ensure!(are_finite(rows), "it holds NaN or infinity: pass over it with --exclude");
    match kind.coding {
        Coding::Blocks(format) => in_blocks(cpu, rows, format, compensation),
        Coding::Floats(element) => {
            let bytes = to_bytes(cpu, element, rows)?;
            ensure!(are_finite(&kind.decode(cpu, &bytes)?), "{TOO_LARGE}");
            Ok(bytes)
        }
        Coding::OtherBlocks | Coding::Other => {
            bail!("values of the type {} are not written", kind.name)
        }
    }
}

fn in_blocks(
    cpu: Cpu,
    rows: &[f32],
    format: Format,
    compensation: Option<&Compensation>,
) -> Result<Vec<u8>> {
    let importance = compensation.map_or_else(|| by_size(rows), Compensation::importance);
    let mut blocks = vec![0; format.bytes_for(rows.len())?];
    ggml::search(cpu, rows, &importance, format, &mut blocks)?;
    let group = format.group_len();
    let mut steps = vec![Step::default(); rows.len() / group];
    ggml::steps(&blocks, format, &mut steps)?;
    ensure!(
        steps.iter().all(|step| step.scale.is_finite() && step.offset.is_finite()),
        "{TOO_LARGE}"
    );
    if let Some(compensation) = compensation {
        let lattice = Lattice { levels: format.levels()?, group, steps: &steps };
        ggml::recode(cpu, &compensation.round(cpu, rows, lattice)?, format, &mut blocks)?;
    }
    Ok(blocks)
}

/// Without data, a weight that is large for its block is the likelier to matter. Heeding that takes
/// a tenth off SmolLM2's divergence in IQ4_NL, and leaves that in Q4_0 as it is.
fn by_size(weights: &[f32]) -> Vec<f32> {
    const BLOCK: usize = 32;
    /// A weight of zero counts as one with this share of its block's mean square.
    const LEAST_POWER: f32 = 0.3;
    let mut importance = Vec::with_capacity(weights.len());
    for block in weights.chunks(BLOCK) {
        let least = LEAST_POWER * block.iter().map(|x| x * x).sum::<f32>() / BLOCK as f32;
        importance.extend(block.iter().map(|x| (least + x * x).sqrt()));
    }
    importance
}
