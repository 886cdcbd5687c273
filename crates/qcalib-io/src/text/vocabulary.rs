//! BERT's `vocab.txt`, as the `tokenizer.json` that transformers makes of it.

use serde_json::{Map, Value, json};

use super::conventions::Conventions;
use crate::error::{Error, Result, ensure};

/// The tokenizers, and the families of models, that do nothing but what BERT's does.
const LIKE_BERT: [&str; 9] = [
    "bert",
    "convbert",
    "distilbert",
    "electra",
    "ernie",
    "layoutlm",
    "megatron-bert",
    "mobilebert",
    "squeezebert",
];
const SPECIAL: [(&str, &str); 5] = [
    ("unk_token", "[UNK]"),
    ("cls_token", "[CLS]"),
    ("sep_token", "[SEP]"),
    ("pad_token", "[PAD]"),
    ("mask_token", "[MASK]"),
];

pub(super) const HOW_TO_CONVERT: &str = "in Python, AutoTokenizer.from_pretrained(FOLDER)\
    .save_pretrained(FOLDER) writes a tokenizer.json";

/// `words` has one token a line.
pub(super) fn as_tokenizer(words: &str, conventions: &Conventions) -> Result<Value> {
    let settings = &conventions.tokenizer;
    let class = settings["tokenizer_class"].as_str();
    let class = class.map(|class| class.trim_end_matches("Fast").trim_end_matches("Tokenizer"));
    let family = class.or(conventions.model["model_type"].as_str()).unwrap_or("bert");
    ensure!(
        LIKE_BERT.contains(&&*family.to_lowercase()),
        "only BERT's tokenizer is made from a vocabulary, and this is {family}'s: {HOW_TO_CONVERT}"
    );
    let vocabulary: Map<_, _> = (0_u32..)
        .zip(words.lines())
        .map(|(id, word)| (word.trim_ascii_end().to_owned(), id.into()))
        .collect();
    let [unknown, first, separator, padding, mask] =
        SPECIAL.map(|(role, usual)| conventions.token(role).unwrap_or(usual));
    let with_id = |token: &str| match vocabulary.get(token) {
        Some(id) => Ok(json!([token, id])),
        None => Err(Error::Invalid(format!("it is no vocabulary of BERT's, which has {token}"))),
    };
    with_id(unknown)?;

    // These are matched whole, before the text is split.
    let special = [unknown, first, separator, padding, mask].into_iter().filter_map(|token| {
        Some(added(vocabulary.get(token)?.clone(), &json!({"content": token, "special": true})))
    });
    let others = settings["added_tokens_decoder"].as_object().into_iter().flatten();
    let others =
        others.filter_map(|(id, token)| Some(added(id.parse::<u32>().ok()?.into(), token)));
    let mut added_tokens = Vec::from_iter(others.chain(special));
    added_tokens.sort_by_key(|token| token["id"].as_u64());
    added_tokens.dedup_by_key(|token| token["id"].as_u64());

    Ok(json!({
        "version": "1.0",
        "added_tokens": added_tokens,
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": true,
            "handle_chinese_chars": settings["tokenize_chinese_chars"] != false,
            "strip_accents": settings["strip_accents"],
            "lowercase": settings["do_lower_case"] != false,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": with_id(first)?, "sep": with_id(separator)?},
        "model": {
            "type": "WordPiece",
            "unk_token": unknown,
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        },
    }))
}

fn added(id: Value, token: &Value) -> Value {
    let mut added = json!({"id": id, "content": token["content"]});
    for switch in ["single_word", "lstrip", "rstrip", "normalized", "special"] {
        added[switch] = (token[switch] == true).into();
    }
    added
}
