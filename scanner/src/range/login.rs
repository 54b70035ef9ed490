//! Who we are to a Fluss cluster.

use std::fmt;

use super::{Lookup, keys};
use crate::error::{Error, Result, bail, error};

/// Credentials for SASL PLAIN.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Login {
    pub(crate) username: String,
    pub(crate) password: Option<String>,
    /// Whether SASL was asked for by name. If not, a listener without logins will do.
    pub(crate) is_required: bool,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("username", &self.username).finish_non_exhaustive()
    }
}

fn needs(key: &str) -> Error {
    error!(InvalidInput, "SASL needs `{}`", keys::as_typed(key))
}

impl Login {
    /// As users type them.
    pub(crate) fn option_names() -> [String; 5] {
        use keys::{SASL_JAAS_CONFIG, SASL_MECHANISM, SASL_PASSWORD, SASL_USERNAME, SECURITY_PROTOCOL};
        [SECURITY_PROTOCOL, SASL_MECHANISM, SASL_USERNAME, SASL_PASSWORD, SASL_JAAS_CONFIG]
            .map(keys::as_typed)
    }

    pub(crate) fn no_password() -> Error {
        needs(keys::SASL_PASSWORD)
    }

    pub(super) fn parse(options: Lookup<'_>) -> Result<Option<Self>> {
        let given = |key: &str| options.raw(key).filter(|value| !value.is_empty());
        let get = |key: &str| given(&keys::as_typed(key)).or(given(key));
        let nonblank = |key: &str| get(key).map(str::trim).filter(|value| !value.is_empty());

        let is_required = match nonblank(keys::SECURITY_PROTOCOL).map(str::to_ascii_uppercase).as_deref() {
            Some("SASL") => true,
            Some("PLAINTEXT") => return Ok(None),
            None => false,
            Some(other) => {
                bail!(Unsupported, "the security protocol `{other}` is neither PLAINTEXT nor SASL")
            }
        };
        // As in Fluss's own client, a JAAS entry outranks the two plain options.
        let (username, password) = match nonblank(keys::SASL_JAAS_CONFIG) {
            Some(entry) => jaas_login(entry).map(|(name, password)| (Some(name), Some(password)))?,
            None => (get(keys::SASL_USERNAME).map(String::from), get(keys::SASL_PASSWORD).map(String::from)),
        };
        let username = match username {
            Some(username) => username,
            None if is_required => return Err(needs(keys::SASL_USERNAME)),
            None => return Ok(None),
        };
        if let Some(mechanism) =
            nonblank(keys::SASL_MECHANISM).filter(|name| !name.eq_ignore_ascii_case("PLAIN"))
        {
            bail!(Unsupported, "the SASL mechanism `{mechanism}` is not supported; only PLAIN is");
        }
        if is_required && password.is_none() {
            return Err(Self::no_password());
        }
        Ok(Some(Self { username, password, is_required }))
    }
}

/// The user name and password of a JAAS entry. No error quotes it.
fn jaas_login(entry: &str) -> Result<(String, String)> {
    let parse = || {
        let (module, rest) = entry.split_once(char::is_whitespace)?;
        let (_control_flag, mut rest) = rest.trim_start().split_once(char::is_whitespace)?;
        let (mut username, mut password) = (None, None);
        while !matches!(rest.trim(), "" | ";") {
            let (name, after) = rest.split_once('=')?;
            let (value, after) = jaas_value(after.trim_start())?;
            match name.trim() {
                "username" => username = Some(value),
                "password" => password = Some(value),
                _ => {}
            }
            rest = after;
        }
        username.zip(password).filter(|_| module.ends_with(".PlainLoginModule"))
    };
    parse().ok_or_else(|| {
        error!(
            InvalidInput,
            "`{}` must be `org.apache.fluss.security.auth.sasl.plain.PlainLoginModule required \
             username=\"...\" password=\"...\";`",
            keys::as_typed(keys::SASL_JAAS_CONFIG)
        )
    })
}

/// A word or a quoted string, and what follows it.
fn jaas_value(text: &str) -> Option<(String, &str)> {
    let Some(quote) = text.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let end = text.find(|c: char| c.is_whitespace() || c == ';').unwrap_or(text.len());
        return Some((text[..end].to_owned(), &text[end..]));
    };
    let mut value = String::new();
    let mut characters = text[1..].chars();
    loop {
        match characters.next()? {
            '\\' => value.push(match characters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            }),
            end if end == quote => return Some((value, characters.as_str())),
            other => value.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jaas_entry_is_read_as_java_reads_it() {
        let module = "org.apache.fluss.security.auth.sasl.plain.PlainLoginModule required";
        for (options, password) in [
            (r#"username="ann" password="a b;=\"c\\";"#, r#"a b;="c\"#),
            ("\n  password = 'x'\n  username = ann ;", "x"),
        ] {
            assert_eq!(jaas_login(&format!("{module} {options}")).unwrap(), ("ann".into(), password.into()));
        }
        for entry in
            [format!("{module} password=\"hunter2\";"), "Other required username=a password=hunter2;".into()]
        {
            assert!(!jaas_login(&entry).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
