//! The tensors that llama.cpp needs in float, or leaves so. It tells them by their names.

use super::header::Tensor;

/// Pieces of names, with why a tensor that has one stays as it is.
const IN_ANY_MODEL: [(&str, &[&str]); 5] = [
    ("is a norm's", &["_norm.weight"]),
    ("chooses among experts", &["ffn_gate_inp.weight", "ffn_gate_tid2eid.weight"]),
    (
        "is a table that llama.cpp adds or reads in float",
        &[
            "position_embd",
            "token_types.weight",
            "attn_rel_b.weight",
            "engram_gate.weight",
            "sam.pos_embd",
            ".rel_pos",
            "a.rvq.codebook",
            "a.gen.wav.quant.",
            "mm.a.code_embd",
        ],
    ),
    (
        "is a convolution's",
        &[
            "ssm_conv1d",
            "shortconv.conv.weight",
            "conv2d_spatial.weight",
            "a.conv1d.",
            "conv_dw",
            "sam.neck.",
            "sam.net_",
            ".patch_embd",
        ],
    ),
    (
        SMALL,
        &[
            "altup",
            "laurel",
            "per_layer_model_proj",
            ".patch_merger",
            "indexer.k_proj.weight",
            "indexer.q_proj.weight",
            "time_mix_first.",
            "time_mix_lerp_fused.",
            "time_mix_decay_w",
        ],
    ),
];

const SMALL: &str = "is one that llama.cpp leaves in float";

const INKLING: &[&str] =
    &["_conv.weight", "_clip.weight", "_res_query.", "attn_rel_bias.", ".loop_"];

/// More pieces, for one architecture each.
const IN_ONE_MODEL: [(&str, &[&str]); 9] = [
    (
        "glm5-next",
        &[
            "hc_",
            "indexer",
            "ssm_f_",
            "ssm_g_",
            "ssm_beta.",
            "attn_kv_a_mqa.",
            "attn_k_b.",
            "attn_v_b.",
        ],
    ),
    ("inkling2", INKLING),
    ("inkling2_loop", INKLING),
    ("kimi-k31", &["indexer.attn_q_b", "indexer.attn_k", "indexer.proj"]),
    ("limite", &["attn_gate.weight", "attn_ve_gate.weight", "mudd_"]),
    ("metis16", &["depth_mem_", "cont_", "stream_embd", "attn_pass_lora", "ffn_exp_embd", "hc_"]),
    ("vllm-decision2", &["decision."]),
    ("xing4_0", &["hc_"]),
    ("zaya1", &["ffn_router_", "cca_conv_grp"]),
];

/// Whether it has several rows of floats.
pub(super) fn is_matrix(tensor: &Tensor) -> bool {
    tensor.kind.is_float() && tensor.len() > tensor.width()
}

/// Why a matrix is not quantized, if it is not.
pub(super) fn reason(architecture: &str, name: &str) -> Option<&'static str> {
    let has_any = |pieces: &[&str]| pieces.iter().any(|piece| name.contains(piece));
    if !name.ends_with("weight") {
        return Some("is no layer's weight");
    }
    let is_own = IN_ONE_MODEL.iter().any(|(own, pieces)| *own == architecture && has_any(pieces));
    let common = IN_ANY_MODEL.iter().find(|(_, pieces)| has_any(pieces));
    common.map(|(reason, _)| *reason).or((is_own || is_low_rank_mix(name)).then_some(SMALL))
}

/// RWKV's `time_mix_w1` and its like.
fn is_low_rank_mix(name: &str) -> bool {
    let rest = name.split_once("time_mix_").map(|(_, rest)| rest.as_bytes());
    matches!(rest, Some([b'w' | b'v' | b'a' | b'g', b'0'..=b'2', b'.', ..]))
}
