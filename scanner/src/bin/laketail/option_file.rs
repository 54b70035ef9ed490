//! Files of options, as people save them. No error shows any part of a line, since it may be a secret.

use std::path::Path;

use crate::failure::{Failure, bad_input};
use crate::input::read_text;

const QUOTES: [char; 2] = ['"', '\''];

/// Which names a command takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    PlannerOptions,
    /// These are open-ended.
    RangeKeys,
}

pub fn is_key(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

pub fn read(file: &Path, names: Names) -> Result<Vec<(String, String)>, Failure> {
    let (name, text) = read_text(Some(file))?;
    let mut pairs = Vec::new();
    for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') || line == "---" {
            continue;
        }
        let refused = |cause: &str| bad_input(format!("line {number} of {name}: {cause}"));
        let (key, value) = pair(line).map_err(refused)?;
        if names == Names::PlannerOptions
            && !value.is_empty()
            && let Err(meant) = laketail::is_option(key)
        {
            let hint = meant.map(|meant| format!(" (did you mean `{meant}`?)")).unwrap_or_default();
            return Err(refused(&format!("unknown option{hint}")));
        }
        pairs.push((key.to_owned(), value.to_owned()));
    }
    Ok(pairs)
}

/// `KEY=VALUE` or `KEY: VALUE`. Either may be in quotes, as in a shell script or Doris's PROPERTIES.
fn pair(line: &str) -> Result<(&str, &str), &'static str> {
    const FORM: &str = "expected KEY=VALUE or KEY: VALUE";
    if line.starts_with('[') {
        return Err("sections are not supported; write each option's whole name");
    }
    let (key, value) = line.strip_prefix("export ").unwrap_or(line).split_once(['=', ':']).ok_or(FORM)?;
    let key = Some(key.trim().trim_matches(QUOTES)).filter(|key| is_key(key)).ok_or(FORM)?;
    let value = value.trim();
    let Some(quote) = value.chars().next().filter(|first| QUOTES.contains(first)) else {
        if value.contains(" #") || value.contains("\t#") {
            return Err("a `#` may start a comment or be part of the value; put the value in quotes");
        }
        return Ok((key, value));
    };
    // The value may hold its own quote, so it ends at the first one that nothing but a comment follows.
    let inside = &value[1..];
    let is_end = |&(at, _): &(usize, &str)| {
        let after = inside[at + 1..].trim_start_matches([',', ';']);
        after.is_empty() || (after.starts_with(char::is_whitespace) && after.trim_start().starts_with('#'))
    };
    let (end, _) =
        inside.match_indices(quote).find(is_end).ok_or("the value's quote is not closed at its end")?;
    Ok((key, &inside[..end]))
}
