//! Turns files of text into tokens, as transformers would.

use std::fmt;
use std::path::{Path, PathBuf};

use tokenizers::{EncodeOptions, Encoding, Inputs, PaddingDirection};
use tokenizers::{TruncationDirection, TruncationParams};

use super::conventions::Conventions;
use super::samples::{Layout, Sample, read_text};
use super::vocabulary::{self, HOW_TO_CONVERT};
use crate::error::{Context, Error, Result, bail, ensure};
use crate::open::has_extension;

/// Where nothing states a length: that of BERT, the shortest in wide use.
const USUAL_LENGTH: usize = 512;
/// No token is this long, so a sample is cut to this many bytes for each token that is wanted
/// before it is tokenized.
const BYTES_PER_TOKEN: usize = 256;

/// A Hugging Face tokenizer.
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    conventions: Conventions,
}

/// One sample of text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tokens {
    /// Its line in the file, from 1. For a JSON list or running text, its number.
    pub line: usize,
    /// With the special tokens, and without padding.
    pub ids: Vec<u32>,
    /// The segment of each token.
    pub types: Vec<u8>,
}

impl Tokenizer {
    /// The names of the files that [`read`](Self::read) takes, the better first.
    pub const FILES: [&str; 2] = ["tokenizer.json", "vocab.txt"];

    /// How to get a `tokenizer.json` from another kind of tokenizer, as the end of a message.
    pub const HOW_TO_CONVERT: &str = HOW_TO_CONVERT;

    /// Reads a `tokenizer.json` or BERT's `vocab.txt`, and the `tokenizer_config.json` and
    /// `config.json` beside it if they are there.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_for(path, path)
    }

    /// As [`read`](Self::read), but a `config.json` beside the file `model` comes first.
    pub fn read_for(path: &Path, model: &Path) -> Result<Self> {
        let conventions = Conventions::read(path, model)?;
        let read = || {
            if has_extension(path, "model") || has_extension(path, "spm") {
                bail!("SentencePiece's own files are not read: {HOW_TO_CONVERT}");
            }
            let mut text = read_text(path)?;
            if has_extension(path, "txt") {
                text = vocabulary::as_tokenizer(&text, &conventions)?.to_string();
            }
            let inner = tokenizers::from_str(&text).map_err(Error::invalid);
            inner.at(|| format!("cannot be read as a tokenizer.json ({HOW_TO_CONVERT})"))
        };
        Ok(Self { inner: read().at(|| path.display())?, conventions })
    }

    /// From the text of a `tokenizer.json`, with no settings beside it.
    pub fn from_json(text: &str) -> Result<Self> {
        let inner = tokenizers::from_str(text).map_err(Error::invalid)?;
        Ok(Self { inner, conventions: Conventions::default() })
    }

    /// The settings files that were read with it.
    pub fn settings_files(&self) -> &[PathBuf] {
        &self.conventions.files
    }

    /// The most tokens that its files allow in a sample; 512 if they do not say.
    pub fn max_length(&self) -> usize {
        // A stored truncation is only what the last call before saving asked for.
        let stored = self.inner.get_truncation().map(|cut| cut.max_length);
        self.conventions.max_length().or(stored).unwrap_or(USUAL_LENGTH)
    }

    /// The id to fill a short sample up with.
    pub fn padding_id(&self) -> u32 {
        let id = |token| self.inner.token_to_id(token);
        let named = self.conventions.token("pad_token").and_then(id);
        let stored = self.inner.get_padding().map(|padding| padding.pad_id);
        named.or(stored).or(id("[PAD]")).or(id("<pad>")).unwrap_or(0)
    }

    /// Whether padding goes before the tokens.
    pub fn pads_left(&self) -> bool {
        let stored = self.inner.get_padding().map(|padding| padding.direction);
        self.conventions
            .is_left("padding_side")
            .unwrap_or(matches!(stored, Some(PaddingDirection::Left)))
    }

    /// Whether the model's `config.json` names a causal language model.
    pub fn is_for_causal_model(&self) -> bool {
        self.conventions.is_causal()
    }

    fn cuts_left(&self) -> bool {
        let stored = self.inner.get_truncation().map(|cut| cut.direction);
        let is_stored_left = matches!(stored, Some(TruncationDirection::Left));
        self.conventions.is_left("truncation_side").unwrap_or(is_stored_left)
    }

    /// The samples of a file, each cut to `length` tokens. They are the `text` and `text_pair` of a
    /// `.jsonl`, `.json`, `.csv` or `.tsv` file, and the lines of any other. Blank ones are left out.
    pub fn encode_file(&self, path: &Path, length: usize) -> Result<Vec<Tokens>> {
        let read = || {
            let mut encoded = Vec::new();
            for sample in Layout::of(path).samples(&read_text(path)?)? {
                encoded.push(
                    self.encode_sample(&sample, length).at(|| format!("line {}", sample.line))?,
                );
            }
            encoded.retain(|tokens| !tokens.ids.is_empty());
            ensure!(!encoded.is_empty(), "it holds no text");
            Ok(encoded)
        };
        read().at(|| path.display())
    }

    /// Whether the file has no records, and so can be read as running text.
    pub fn is_plain_text(path: &Path) -> bool {
        Layout::of(path) == Layout::Lines
    }

    /// A whole file with its newlines, less the spaces before them, in windows of `length` tokens.
    /// Each starts with the special tokens that start a sample, and the last may be shorter.
    /// Records follow each other, with an empty line between them.
    pub fn encode_running_text(&self, path: &Path, length: usize) -> Result<Vec<Tokens>> {
        let read = || {
            let mut text = read_text(path)?;
            if !Self::is_plain_text(path) {
                let records = Layout::of(path).samples(&text)?.into_iter();
                let parts = records.flat_map(|record| [Some(record.text), record.text_pair]);
                text = Vec::from_iter(parts.flatten()).join("\n\n");
            }
            let text = Vec::from_iter(text.lines().map(str::trim_end)).join("\n");
            let (mut rest, mut ids) = (text.trim_end(), Vec::new());
            while !rest.is_empty() {
                let piece;
                (piece, rest) = rest.split_at(first_piece(rest));
                ids.extend(self.ids(piece, false)?);
            }
            ensure!(!ids.is_empty(), "it holds no text");
            let start = self.start()?;
            ensure!(start.len() < length, "its special tokens alone are {length} or more");
            let window = |(line, window): (usize, &[u32])| {
                let ids = [&start, window].concat();
                Tokens { line, types: vec![0; ids.len()], ids }
            };
            Ok((1..).zip(ids.chunks(length - start.len())).map(window).collect())
        };
        read().at(|| path.display())
    }

    fn encode_sample(&self, sample: &Sample, length: usize) -> Result<Tokens> {
        let cuts_left = self.cuts_left();
        let most_bytes = length.saturating_mul(BYTES_PER_TOKEN);
        let kept = |text: &str| match cuts_left {
            true => {
                text[text.ceil_char_boundary(text.len().saturating_sub(most_bytes))..].to_owned()
            }
            false => text[..text.floor_char_boundary(most_bytes)].to_owned(),
        };
        let input = match &sample.text_pair {
            Some(pair) => Inputs::from((kept(&sample.text), kept(pair))),
            None => Inputs::from(kept(&sample.text)),
        };
        let side = if cuts_left { TruncationDirection::Left } else { TruncationDirection::Right };
        let cut = TruncationParams::new(length).with_direction(side);
        let encoded = self.encode(input, EncodeOptions::default().with_truncation(cut))?;
        let ids = encoded.ids().to_vec();
        ensure!(ids.len() <= length, "its special tokens alone are more than {length}");
        let types = encoded.type_ids().map_or_else(|| vec![0; ids.len()], Vec::from);
        Ok(Tokens { line: sample.line, ids, types })
    }

    /// The special tokens that are put before a sample.
    fn start(&self) -> Result<Vec<u32>> {
        let (mut framed, bare) = (self.ids("a", true)?, self.ids("a", false)?);
        let start = (0..framed.len()).find(|&at| framed[at..].starts_with(&bare));
        framed.truncate(start.unwrap_or(0));
        Ok(framed)
    }

    fn ids(&self, text: &str, with_special_tokens: bool) -> Result<Vec<u32>> {
        let options = EncodeOptions::default().with_add_special_tokens(with_special_tokens);
        Ok(self.encode(text.into(), options.without_truncation())?.ids().to_vec())
    }

    fn encode(&self, input: Inputs, options: EncodeOptions) -> Result<Encoding> {
        let encoded = self.inner.encode(input, &options.without_padding()).wait();
        Ok(encoded.map_err(Error::invalid)?.swap_remove(0))
    }
}

/// The length of some whole lines. Tokenizing takes 30 times the memory of the text that it is given.
fn first_piece(text: &str) -> usize {
    const PIECE: usize = 1 << 20;
    let starts_line = |pair: &[u8]| pair[0] == b'\n' && !pair[1].is_ascii_whitespace();
    let later = text.as_bytes().get(PIECE..).unwrap_or_default();
    later.windows(2).position(starts_line).map_or(text.len(), |at| PIECE + at + 1)
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Tokenizer").field("max_length", &self.max_length()).finish_non_exhaustive()
    }
}
