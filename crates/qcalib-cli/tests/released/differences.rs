//! What may differ between a released result and today's, and what may not.

use serde_json::Value;

/// Sums of floats, whose order depends on the CPU. Every other number must be the same.
const SUMS: [&str; 6] = ["mean", "std", "sqnr", "cosine", "mse", "kld"];
const SUMS_TOLERANCE: f64 = 1e-5;

/// Objects whose keys are the names of tensors, so that one more is a different result.
const BY_NAME: [&str; 4] = ["tensors", "data", "skipped", "unmatched"];

/// Each place where `found` would break a script that was written for `released`.
pub(crate) fn differences(released: &Value, found: &Value) -> Vec<String> {
    let mut differences = Vec::new();
    walk("", released, found, &mut differences);
    differences
}

fn walk(path: &str, released: &Value, found: &Value, differences: &mut Vec<String>) {
    let mut keys = path.rsplit('/');
    let (key, parent) = (keys.next().unwrap_or(""), keys.next().unwrap_or(""));
    let is_same = match (released, found) {
        (Value::Object(released), Value::Object(found)) => {
            for (name, released) in released {
                match found.get(name) {
                    Some(found) => walk(&format!("{path}/{name}"), released, found, differences),
                    None => differences.push(format!("{path}/{name} is gone")),
                }
            }
            if BY_NAME.contains(&key) {
                let added = found.keys().filter(|name| !released.contains_key(*name));
                differences.extend(added.map(|name| format!("{path}/{name} is new")));
            }
            true
        }
        // Prose may be reworded, and warnings added.
        (Value::Array(released), Value::Array(found)) if key == "warnings" => {
            found.len() >= released.len() && found.iter().all(Value::is_string)
        }
        (Value::String(_), Value::String(_)) if BY_NAME.contains(&parent) => true,
        (Value::String(released), Value::String(_)) if key == "backend" && released != "scalar" => {
            true
        }
        (Value::Number(released), Value::Number(found)) if SUMS.contains(&key) => {
            let [released, found] = [released, found].map(|number| number.as_f64().unwrap());
            (released - found).abs() <= SUMS_TOLERANCE * released.abs()
        }
        _ => released == found,
    };
    if !is_same {
        differences.push(format!("{path} was {released}, and is {found}"));
    }
}
