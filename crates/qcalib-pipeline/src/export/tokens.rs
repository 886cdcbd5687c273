//! The tokens that start, steer and end a generation, from the settings beside the models.

use std::collections::BTreeMap;
use std::path::Path;

use qcalib_io::read_settings;
use serde_json::{Map, Value};

use crate::error::Result;

/// Where they disagree, the later file holds.
const FILES: [&str; 2] = ["config.json", "generation_config.json"];

#[derive(Debug, Default, PartialEq)]
pub(super) struct SpecialTokens {
    /// The first token of an encoder's decoder.
    pub(super) start: Option<i64>,
    /// Tokens that are taken whatever the model says, by their position.
    pub(super) forced: BTreeMap<usize, i64>,
    pub(super) stops: Vec<i64>,
}

impl SpecialTokens {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let mut settings = Map::new();
        for path in FILES.iter().map(|name| folder.join(name)).filter(|path| path.is_file()) {
            let stated = read_settings(&path)?.into_iter().filter(|(_, value)| !value.is_null());
            settings.extend(stated);
        }
        Ok(Self::of(&Value::Object(settings)))
    }

    fn of(settings: &Value) -> Self {
        let pairs = settings["forced_decoder_ids"].as_array().into_iter().flatten();
        let pair =
            |pair: &Value| Some((usize::try_from(pair[0].as_u64()?).ok()?, pair[1].as_i64()?));
        let mut forced = BTreeMap::from_iter(pairs.filter_map(pair));
        forced.extend(settings["forced_bos_token_id"].as_i64().map(|token| (1, token)));
        // Whisper's prompt ends with this token, unless it is to give times.
        if let Some(token) = settings["no_timestamps_token_id"].as_i64()
            && settings["return_timestamps"] != true
            && let Some((&last, &last_token)) = forced.last_key_value()
            && last_token != token
        {
            forced.insert(last.saturating_add(1), token);
        }
        let stops = match &settings["eos_token_id"] {
            Value::Array(tokens) => tokens.iter().filter_map(Value::as_i64).collect(),
            token => token.as_i64().into_iter().collect(),
        };
        let start = ["decoder_start_token_id", "bos_token_id"].map(|key| settings[key].as_i64());
        Self { start: start.into_iter().flatten().next(), forced, stops }
    }
}
