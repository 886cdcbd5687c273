//! Samples of text, as the tokens that a model takes.

use std::fmt;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use tokenizers::{EncodeOptions, TruncationParams};

use crate::error::{Context, Error, Result, bail, ensure};
use crate::json;
use crate::limits::Limit;
use crate::open::{has_extension, read_whole};

/// Where nothing states a length: that of BERT, the shortest in wide use.
const USUAL_LENGTH: usize = 512;
/// No token stands for as much, so text past this for each token is not looked at.
const BYTES_PER_TOKEN: usize = 256;

/// Hugging Face's `tokenizer.json`.
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    length: usize,
    padding: u32,
}

/// One sample of text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tokens {
    /// Its line in the file, from 1.
    pub line: usize,
    /// With the special tokens, and without padding.
    pub ids: Vec<u32>,
    /// The segment of each token.
    pub types: Vec<u8>,
}

#[derive(Deserialize)]
struct Record {
    text: String,
}

impl Tokenizer {
    /// Reads the file, and the `tokenizer_config.json` and `config.json` beside it if they are there.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let bytes = read_whole(path, Limit::TEXT)?;
            let inner = tokenizers::from_str(decode(&bytes)?).map_err(Error::invalid);
            inner.at(|| "cannot be read as a tokenizer.json")
        };
        let inner = read().at(|| path.display())?;
        let [settings, model] = ["tokenizer_config.json", "config.json"].map(|name| {
            let path = path.with_file_name(name);
            let read = || json::parse(&read_whole(&path, Limit::CONFIG)?);
            if path.exists() { read().at(|| path.display()) } else { Ok(Value::Null) }
        });
        let (settings, model) = (settings?, model?);
        // "No limit" is written as 1e30, which is no integer.
        let stated = [&settings["model_max_length"], &model["max_position_embeddings"]];
        let stated = stated.into_iter().filter_map(|length| length.as_u64()?.try_into().ok());
        let length = stated.chain(inner.get_truncation().map(|cut| cut.max_length)).min();
        let named = settings["pad_token"].as_str().or(settings["pad_token"]["content"].as_str());
        let padding = inner.get_padding().map(|padding| padding.pad_id).or_else(|| {
            named.into_iter().chain(["[PAD]", "<pad>"]).find_map(|token| inner.token_to_id(token))
        });
        Ok(Self { inner, length: length.unwrap_or(USUAL_LENGTH), padding: padding.unwrap_or(0) })
    }

    /// The most tokens that its files allow in a sample; 512 if they do not say.
    pub fn max_length(&self) -> usize {
        self.length
    }

    /// The id to fill a short sample up with.
    pub fn padding_id(&self) -> u32 {
        self.padding
    }

    /// The samples of a file, each cut to `length` tokens. Each line is one: of a `.jsonl` file, its
    /// `text` field. Blank ones are left out.
    pub fn encode_file(&self, path: &Path, length: usize) -> Result<Vec<Tokens>> {
        let mut cut = TruncationParams::default();
        cut.max_length = length;
        let options = EncodeOptions::default().without_padding().with_truncation(cut);
        let encode = |line: usize, text: &str| {
            let text = &text[..text.floor_char_boundary(length.saturating_mul(BYTES_PER_TOKEN))];
            let encoded = self.inner.encode(text, &options).wait().map_err(Error::invalid)?;
            let (ids, types) = (encoded[0].ids().to_vec(), encoded[0].type_ids());
            ensure!(ids.len() <= length, "its special tokens alone are more than {length}");
            Ok(Tokens { line, types: types.map_or_else(|| vec![0; ids.len()], Vec::from), ids })
        };
        let read = || {
            let bytes = read_whole(path, Limit::TEXT)?;
            let lines = decode(&bytes)?.lines().flat_map(|line| line.split('\r'));
            let mut samples = Vec::new();
            for (line, text) in (1..).zip(lines).filter(|(_, text)| !text.trim().is_empty()) {
                let record = has_extension(path, "jsonl").then(|| json::parse(text.as_bytes()));
                let record: Option<Record> = (record.transpose())
                    .at(|| format!("line {line}: expected a JSON object with a text field"))?;
                let text = record.as_ref().map_or(text.trim_end(), |record| &record.text);
                let tokens = encode(line, text).at(|| format!("line {line}"))?;
                if !text.trim().is_empty() && !tokens.ids.is_empty() {
                    samples.push(tokens);
                }
            }
            ensure!(!samples.is_empty(), "it holds no text");
            Ok(samples)
        };
        read().at(|| path.display())
    }
}

fn decode(bytes: &[u8]) -> Result<&str> {
    ensure!(!bytes.contains(&0), "it holds NUL bytes, as UTF-16 does: save it as plain UTF-8");
    match str::from_utf8(bytes) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}')),
        Err(error) => {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            bail!("line {line} is not UTF-8: save the file in that encoding")
        }
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Tokenizer").field("max_length", &self.length).finish_non_exhaustive()
    }
}
