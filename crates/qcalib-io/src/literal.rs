//! The Python literals of a `.npy` header, in one pass. General parsers backtrack, and a few hundred
//! bytes of brackets can take them hours.

use crate::error::{Result, bail, ensure};
use crate::limits::Limit;

#[derive(Debug, PartialEq)]
pub(crate) enum Literal<'a> {
    /// Between the quotes, with its escapes as they are.
    Text(&'a [u8]),
    /// A number, `True`, `False` or `None`.
    Word(&'a [u8]),
    Tuple(Vec<Self>),
    List(Vec<Self>),
    /// Keys and values in turn.
    Dict(Vec<Self>),
}

pub(crate) fn parse(mut text: &[u8]) -> Result<Literal<'_>> {
    let literal = value(&mut text, 0)?;
    ensure!(text.trim_ascii().is_empty(), "text follows the dictionary");
    Ok(literal)
}

fn value<'a>(rest: &mut &'a [u8], depth: usize) -> Result<Literal<'a>> {
    Limit::NPY_NESTING.check(depth)?;
    *rest = rest.trim_ascii_start();
    // Python 2 marks text as Unicode.
    if let [b'u' | b'U', b'\'' | b'"', ..] = rest {
        *rest = &rest[1..];
    }
    if let [quote @ (b'\'' | b'"'), text @ ..] = *rest {
        let mut end = 0;
        while text.get(end).is_some_and(|byte| byte != quote) {
            end += if text[end] == b'\\' { 2 } else { 1 };
        }
        ensure!(end < text.len(), "a quote is not closed");
        *rest = &text[end + 1..];
        return Ok(Literal::Text(&text[..end]));
    }
    Ok(if take(rest, b'(') {
        Literal::Tuple(items(rest, b')', depth)?)
    } else if take(rest, b'[') {
        Literal::List(items(rest, b']', depth)?)
    } else if take(rest, b'{') {
        Literal::Dict(items(rest, b'}', depth)?)
    } else {
        let len = rest.iter().take_while(|&&b| b.is_ascii_alphanumeric() || b == b'-').count();
        ensure!(len > 0, "a value is missing");
        let word;
        (word, *rest) = rest.split_at(len);
        Literal::Word(word)
    })
}

fn items<'a>(rest: &mut &'a [u8], close: u8, depth: usize) -> Result<Vec<Literal<'a>>> {
    let mut items = Vec::new();
    while !take(rest, close) {
        items.push(value(rest, depth + 1)?);
        if close == b'}' {
            ensure!(take(rest, b':'), "a key has no value");
            items.push(value(rest, depth + 1)?);
        }
        if !take(rest, b',') && !rest.starts_with(&[close]) {
            bail!("expected a comma or `{}`", char::from(close));
        }
    }
    Ok(items)
}

/// Skips spaces, and then `byte` if it is next.
fn take(rest: &mut &[u8], byte: u8) -> bool {
    *rest = rest.trim_ascii_start();
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}
