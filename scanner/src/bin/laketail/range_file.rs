//! Ranges as `laketail plan` prints them.

use std::path::Path;
use std::{fs, io};

use laketail::Properties;

use crate::Failure;

pub fn read(file: Option<&Path>) -> Result<Vec<Properties>, Failure> {
    let (name, text) = match file.filter(|path| *path != Path::new("-")) {
        Some(path) => (path.display().to_string(), fs::read_to_string(path)),
        None => ("standard input".to_owned(), io::read_to_string(io::stdin())),
    };
    let text = text.map_err(|cause| format!("cannot read {name}: {cause}"))?;
    let objects = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
    let range = |(number, object): (usize, serde_json::Result<serde_json::Value>)| {
        let serde_json::Value::Object(object) =
            object.map_err(|cause| format!("{name} is not JSON: {cause}"))?
        else {
            return Err(format!("range {number} of {name} is not a JSON object").into());
        };
        let entry = |(key, value): (String, serde_json::Value)| match value {
            serde_json::Value::String(text) => Ok((key, text)),
            serde_json::Value::Number(number) => Ok((key, number.to_string())),
            _ => Err(format!("`{key}` in range {number} of {name} must be a string").into()),
        };
        object.into_iter().map(entry).collect()
    };
    (1..).zip(objects).map(range).collect()
}
