//! The digest that a driver's file must have.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Checksum {
    Md5([u8; 16]),
    Sha256([u8; 32]),
}

impl FromStr for Checksum {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        use hex::FromHex;
        let lower = text.trim().to_ascii_lowercase();
        let checksum = match lower.strip_prefix("sha256:") {
            Some(digits) => FromHex::from_hex(digits.trim()).map(Self::Sha256),
            None => FromHex::from_hex(&lower).map(Self::Md5),
        };
        checksum.map_err(|_| {
            error!(InvalidInput, "`{text}` is neither 32 hex digits of MD5 nor `sha256:` and 64 hex digits")
        })
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Md5(digest) => f.write_str(&hex::encode(digest)),
            Self::Sha256(digest) => write!(f, "sha256:{}", hex::encode(digest)),
        }
    }
}
