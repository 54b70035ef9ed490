//! The files that users name.

use std::path::Path;
use std::{fs, io};

use laketail::Properties;
use serde_json::Value;

use crate::failure::{Failure, bad_input};

/// The name and text of `file`, or of standard input if there is none or it is `-`.
pub fn read_text(file: Option<&Path>) -> Result<(String, String), Failure> {
    let (name, text) = match file.filter(|path| *path != Path::new("-")) {
        Some(path) => (path.display().to_string(), fs::read_to_string(path)),
        None => ("standard input".to_owned(), io::read_to_string(io::stdin())),
    };
    let text = text.map_err(|cause| bad_input(format!("cannot read {name}: {cause}")))?;
    // Files that were joined with `cat` each bring their own mark.
    Ok((name, text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n")))
}

/// As `laketail plan` prints them.
pub fn read_ranges(file: Option<&Path>) -> Result<Vec<Properties>, Failure> {
    let (name, text) = read_text(file)?;
    let range = |(number, object): (usize, serde_json::Result<Value>)| {
        let Value::Object(object) = object.map_err(|cause| format!("{name} is not JSON: {cause}"))? else {
            return Err(format!("range {number} of {name} is not a JSON object"));
        };
        let entry = |(key, value): (String, Value)| match value {
            Value::String(text) => Ok((key, text)),
            Value::Number(_) | Value::Bool(_) => Ok((key, value.to_string())),
            _ => Err(format!("`{key}` in range {number} of {name} must be a string")),
        };
        object.into_iter().map(entry).collect()
    };
    let objects = serde_json::Deserializer::from_str(&text).into_iter();
    (1..).zip(objects).map(range).collect::<Result<_, _>>().map_err(bad_input)
}
