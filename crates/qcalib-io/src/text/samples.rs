//! The samples in a file of text: its lines, its JSON records or a column of its table.

use std::path::Path;

use serde::Deserialize;

use crate::error::{Context, Error, Result, bail, ensure};
use crate::json;
use crate::limits::Limit;
use crate::names::listed;
use crate::open::read_whole;

/// Spreadsheets write one or another, whatever the file is called.
const DELIMITERS: [u8; 3] = *b",;\t";
/// A row that is added to a table. Only a quotation mark that is left open swallows it.
const LAST_ROW: &str = "\0";

#[derive(Deserialize)]
pub(super) struct Sample {
    /// Its line in the file, or its place in a JSON list, from 1.
    #[serde(skip)]
    pub(super) line: usize,
    pub(super) text: String,
    /// The second segment, as a reranker takes it.
    #[serde(alias = "textPair")]
    pub(super) text_pair: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Lines,
    JsonLines,
    JsonList,
    Table,
}

impl Layout {
    pub(super) fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("jsonl" | "ndjson") => Self::JsonLines,
            Some("json") => Self::JsonList,
            Some("csv" | "tsv") => Self::Table,
            _ => Self::Lines,
        }
    }

    /// Blank samples are left out, and so are the spaces that end a line or surround a cell.
    pub(super) fn samples(self, text: &str) -> Result<Vec<Sample>> {
        let lines = (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty());
        let mut samples = match self {
            Self::Lines => lines
                .map(|(line, text)| Sample { line, text: text.trim_end().into(), text_pair: None })
                .collect(),
            Self::JsonLines => {
                lines.map(|(line, text)| record(line, text)).collect::<Result<_>>()?
            }
            Self::JsonList => list(text)?,
            Self::Table => table(text)?,
        };
        for sample in &mut samples {
            sample.text_pair.take_if(|pair| pair.is_empty());
        }
        samples.retain(|sample| !sample.text.trim().is_empty() || sample.text_pair.is_some());
        Ok(samples)
    }
}

/// A file's text, without a byte order mark, and with every line ended by `\n`.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let bytes = read_whole(path, Limit::TEXT)?;
    ensure!(!bytes.contains(&0), "it holds NUL bytes, as UTF-16 does: save it as plain UTF-8");
    match str::from_utf8(&bytes) {
        Ok(text) => {
            Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
        }
        Err(error) => {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            bail!("line {line} is not UTF-8: save the file in that encoding")
        }
    }
}

fn record(line: usize, text: &str) -> Result<Sample> {
    let parse = || {
        // serde would take a list for the fields in their order.
        ensure!(text.trim_start().starts_with('{'), "this is no object");
        json::parse(text.as_bytes())
    };
    let sample = parse().at(|| format!("line {line}: expected a JSON object with a text field"))?;
    Ok(Sample { line, ..sample })
}

fn list(text: &str) -> Result<Vec<Sample>> {
    let samples: Vec<Sample> = json::parse(text.as_bytes()).at(
        || "expected a list of objects with a text field. One object a line goes in a .jsonl file",
    )?;
    Ok((1..).zip(samples).map(|(line, sample)| Sample { line, ..sample }).collect())
}

fn table(text: &str) -> Result<Vec<Sample>> {
    let text = format!("{text}\n{LAST_ROW}");
    let rows = |delimiter| {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
        let rows = reader.from_reader(text.as_bytes()).into_records();
        rows.filter(|row| !row.as_ref().is_ok_and(|row| row.as_slice().is_empty()))
    };
    let header = |delimiter| rows(delimiter).next().and_then(|row| row.ok()).unwrap_or_default();
    let found = DELIMITERS.into_iter().find_map(|delimiter| {
        let column = header(delimiter).iter().position(|name| is_called(name, "text"))?;
        Some((delimiter, column))
    });
    let Some((delimiter, text_column)) = found else {
        let names = header(DELIMITERS[0]);
        let names = listed(
            names
                .iter()
                .filter(|name| *name != LAST_ROW)
                .map(|name| format!("{:?}", &name[..name.floor_char_boundary(40)])),
        );
        bail!(
            "its first row must name a column `text`, and may name one `text_pair`: found {names}"
        )
    };
    let header = header(delimiter);
    let called = |wanted| header.iter().filter(|name| is_called(name, wanted)).count();
    ensure!(called("text") == 1 && called("text_pair") <= 1, "two columns have the same name");
    let pair_column = header.iter().position(|name| is_called(name, "text_pair"));

    let mut samples = Vec::new();
    for row in rows(delimiter).skip(1) {
        let row = row.map_err(Error::invalid)?;
        let line = row.position().map_or(0, |position| position.line() as usize);
        // Files that were joined repeat their header.
        if row.as_slice() == LAST_ROW || row == header {
            continue;
        }
        ensure!(!row.as_slice().ends_with(LAST_ROW), "line {line}: a quotation mark is not closed");
        ensure!(
            row.len() == header.len(),
            "line {line} has {} cells, but the first row {}: a text with a {:?} in it needs quotes",
            row.len(),
            header.len(),
            char::from(delimiter)
        );
        let text_pair = pair_column.map(|column| row[column].into());
        samples.push(Sample { line, text: row[text_column].into(), text_pair });
    }
    Ok(samples)
}

/// People write `text_pair` as "Text Pair" too.
fn is_called(column: &str, name: &str) -> bool {
    let letters = |name: &str| name.replace([' ', '_', '-'], "").to_lowercase();
    letters(column) == letters(name)
}
