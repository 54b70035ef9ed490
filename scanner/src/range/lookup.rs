//! Typed values from a string map, with errors that name the key.

use std::fmt::Display;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Properties;
use super::keys;
use crate::columns::TimeStyle;
use crate::error::{Error, Result, error};

#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a>(&'a Properties);

pub(super) fn missing(key: &str) -> Error {
    error!(InvalidInput, "the key `{key}` is missing")
}

/// `$` and the Base64 of UTF-8 text.
pub(crate) fn decode_name(token: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(token.strip_prefix('$')?).ok()?).ok()
}

impl<'a> Lookup<'a> {
    pub(crate) fn new(properties: &'a Properties) -> Self {
        Self(properties)
    }

    pub(super) fn all(self) -> &'a Properties {
        self.0
    }

    /// The value exactly as given.
    pub(crate) fn raw(self, key: &str) -> Option<&'a str> {
        self.0.get(key).map(String::as_str)
    }

    /// The trimmed value. As in Doris, blank means unset.
    pub(crate) fn text(self, key: &str) -> Option<&'a str> {
        self.raw(key).map(str::trim).filter(|text| !text.is_empty())
    }

    pub(crate) fn required(self, key: &str) -> Result<&'a str> {
        self.text(key).ok_or_else(|| missing(key))
    }

    pub(crate) fn number<T: FromStr + PartialOrd + Display>(self, key: &str, least: T) -> Result<Option<T>> {
        let Some(text) = self.text(key) else { return Ok(None) };
        match text.parse() {
            Ok(number) if number >= least => Ok(Some(number)),
            _ => {
                Err(error!(InvalidInput, "`{key}` must be a whole number of at least {least}, not `{text}`"))
            }
        }
    }

    pub(crate) fn required_number<T: FromStr + PartialOrd + Display>(self, key: &str, least: T) -> Result<T> {
        self.number(key, least)?.ok_or_else(|| missing(key))
    }

    pub(crate) fn time_style(self) -> Result<Option<TimeStyle>> {
        Ok(self
            .flag(keys::TIMES_AS_TEXT)?
            .map(|as_text| if as_text { TimeStyle::Text } else { TimeStyle::Native }))
    }

    pub(crate) fn flag(self, key: &str) -> Result<Option<bool>> {
        let parse = |text: &str| {
            let flag = text.to_ascii_lowercase().parse();
            flag.map_err(|_| error!(InvalidInput, "`{key}` must be true or false, not `{text}`"))
        };
        self.text(key).map(parse).transpose()
    }

    pub(crate) fn base64(self, key: &str) -> Result<Vec<u8>> {
        BASE64_STANDARD
            .decode(self.required(key)?)
            .map_err(|cause| error!(InvalidInput, "`{key}` is not Base64: {cause}"))
    }

    /// A list of column names in either of Doris's spellings. The encoded one wins unless empty.
    pub(crate) fn names(self, plain_key: &str, encoded_key: &str) -> Result<Option<Vec<String>>> {
        if let Some(tokens) = self.text(encoded_key) {
            let decode = |token: &str| {
                decode_name(token.trim()).ok_or_else(|| {
                    error!(
                        InvalidInput,
                        "`{encoded_key}` holds `{token}`, which is not `$` and the Base64 of a name"
                    )
                })
            };
            return tokens.split(',').map(decode).collect::<Result<_>>().map(Some);
        }
        Ok(match self.raw(plain_key) {
            Some(names) if !names.trim().is_empty() => Some(names.split(',').map(str::to_owned).collect()),
            blank => blank.or(self.raw(encoded_key)).map(|_| Vec::new()),
        })
    }
}
