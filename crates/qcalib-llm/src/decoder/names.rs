//! What each format calls the parts of a decoder.

/// The names of modules. A tensor's name adds `.weight` or `.bias`.
pub(crate) struct Names {
    pub(crate) embedding: &'static str,
    pub(crate) last_norm: &'static str,
    pub(crate) head: &'static str,
    /// It comes before a block's number. The names below come after it.
    pub(crate) blocks: &'static str,
    pub(crate) attention_norm: &'static str,
    pub(crate) query: &'static str,
    pub(crate) key: &'static str,
    pub(crate) value: &'static str,
    pub(crate) query_norm: &'static str,
    pub(crate) key_norm: &'static str,
    pub(crate) output: &'static str,
    pub(crate) feed_forward_norm: &'static str,
    pub(crate) gate: &'static str,
    pub(crate) up: &'static str,
    pub(crate) down: &'static str,
}

impl Names {
    pub(crate) const TRANSFORMERS: Self = Self {
        embedding: "model.embed_tokens",
        last_norm: "model.norm",
        head: "lm_head",
        blocks: "model.layers.",
        attention_norm: "input_layernorm",
        query: "self_attn.q_proj",
        key: "self_attn.k_proj",
        value: "self_attn.v_proj",
        query_norm: "self_attn.q_norm",
        key_norm: "self_attn.k_norm",
        output: "self_attn.o_proj",
        feed_forward_norm: "post_attention_layernorm",
        gate: "mlp.gate_proj",
        up: "mlp.up_proj",
        down: "mlp.down_proj",
    };

    pub(crate) const GGUF: Self = Self {
        embedding: "token_embd",
        last_norm: "output_norm",
        head: "output",
        blocks: "blk.",
        attention_norm: "attn_norm",
        query: "attn_q",
        key: "attn_k",
        value: "attn_v",
        query_norm: "attn_q_norm",
        key_norm: "attn_k_norm",
        output: "attn_output",
        feed_forward_norm: "ffn_norm",
        gate: "ffn_gate",
        up: "ffn_up",
        down: "ffn_down",
    };

    pub(crate) fn in_block(&self, block: usize, module: &str) -> String {
        format!("{}{block}.{module}", self.blocks)
    }

    /// The block that a tensor belongs to.
    pub(crate) fn block_of(&self, tensor: &str) -> Option<usize> {
        tensor.strip_prefix(self.blocks)?.split_once('.')?.0.parse().ok()
    }
}
