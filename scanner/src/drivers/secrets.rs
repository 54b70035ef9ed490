//! Keeps passwords out of what a driver says, for drivers echo their URIs, whole or in pieces.

use percent_encoding::percent_decode_str;

use crate::error::Error;
use crate::range::{DatabaseOptions, is_secret, keys};

const MASK: &str = "***";
/// Shorter pieces of a password would blot out ordinary words.
const SHORTEST_PIECE: usize = 3;

/// `error` without the secrets in `options`.
pub(super) fn redact(error: &Error, options: &DatabaseOptions) -> Error {
    let mut secrets = Vec::new();
    for (name, value) in &options.0 {
        let found =
            if name != keys::URI && is_secret(name) { vec![value.as_str()] } else { embedded_secrets(value) };
        secrets.extend(found.into_iter().flat_map(|secret| {
            [secret.to_owned(), percent_decode_str(secret).decode_utf8_lossy().into_owned()]
        }));
    }
    // A driver may cut a password at a delimiter, or escape its punctuation.
    let pieces = secrets.iter().flat_map(|secret| secret.split(|c: char| !c.is_alphanumeric()));
    let pieces = pieces.filter(|piece| piece.len() >= SHORTEST_PIECE);
    let mut hidden: Vec<&str> =
        secrets.iter().map(String::as_str).filter(|secret| !secret.is_empty()).chain(pieces).collect();
    hidden.sort_by_key(|text| std::cmp::Reverse(text.len()));
    Error::new(
        error.kind(),
        hidden.into_iter().fold(error.to_string(), |message, text| message.replace(text, MASK)),
    )
}

/// The password of `user:password@host`, and the values of pairs such as `password=...`.
fn embedded_secrets(uri: &str) -> Vec<&str> {
    let after_scheme = uri.split_once("://").map_or(uri, |(_, rest)| rest);
    let user_info = after_scheme.rsplit_once('@').and_then(|(user_info, _)| user_info.split_once(':'));
    let mut secrets: Vec<&str> = user_info.map(|(_, password)| password).into_iter().collect();
    for (at, _) in uri.match_indices('=') {
        let name = uri[..at].trim_end().rsplit(['?', '&', ';', ' ']).next().unwrap_or_default();
        if is_secret(name) {
            secrets.push(pair_value(uri[at + 1..].trim_start()));
        }
    }
    secrets
}

/// Up to the next pair, since a password that was not escaped may hold any delimiter.
fn pair_value(rest: &str) -> &str {
    let closing_quote = rest.strip_prefix(['\'', '"', '{']).and_then(|_| rest.rfind(['\'', '"', '}']));
    let from = closing_quote.unwrap_or(0);
    let starts_pair = |&(at, _): &(usize, &str)| {
        rest[from + at + 1..]
            .split_once('=')
            .is_some_and(|(name, _)| name.trim().chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)))
    };
    let end =
        rest[from..].match_indices(['&', ';', ' ']).find(starts_pair).map_or(rest.len(), |(at, _)| from + at);
    &rest[..end]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_password_is_hidden_wherever_it_was_given_and_however_it_is_echoed() {
        for (name, value, echo, expected) in [
            ("uri", "pg://ann:hunter2@db:5/x", "bad pg://ann:hunter2@db:5/x", "bad pg://ann:***@db:5/x"),
            ("uri", "pg://ann:red%40fox@db", "red@fox or red%40fox", "*** or ***"),
            ("uri", "pg://ann:red@fox/den@db", "no host \"fox\"", "no host \"***\""),
            ("uri", "ann:hunter2@account/db", "hunter2", "***"),
            ("uri", "pg://db?password=red&fox&user=ann", "fox, ann", "***, ann"),
            ("uri", "host=db password = 'red x=fox' user=ann", "red fox ann db", "*** *** ann db"),
            ("uri", "Server=db;PWD={red;fox};UID=ann", "red;fox ann", "***;*** ann"),
            ("password", "p", "p!", "***!"),
            ("adbc.flight.sql.authorization_header", "Bearer abc123", "got abc123", "got ***"),
            ("adbc.other", "plain", "plain", "plain"),
        ] {
            let options = DatabaseOptions(vec![(name.into(), value.into())]);
            assert_eq!(
                redact(&Error::new(ErrorKind::Unavailable, echo), &options).to_string(),
                expected,
                "{value}"
            );
        }
    }
}
