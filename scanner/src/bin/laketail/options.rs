//! Options from the command line, from files and from the environment.

use std::path::PathBuf;

use clap::Args;
use laketail::Properties;

use crate::failure::{Failure, bad_input};
use crate::input::read_text;
use crate::option_file::{self, Names, is_key};

/// In Doris's doubled spelling, which the catalog's outranks.
const USER: &str = "fluss.client.client.security.sasl.username";
const PASSWORD: &str = "fluss.client.client.security.sasl.password";

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Options {
    /// An option under its Doris catalog name, such as fluss.union_read.mode=required
    #[arg(long = "option", global = true, value_name = "KEY=VALUE")]
    pairs: Vec<String>,
    /// More options, one KEY=VALUE a line. It keeps storage keys off the command line
    #[arg(long, global = true, value_name = "FILE")]
    option_file: Option<PathBuf>,
    /// The Fluss user [default: $LAKETAIL_USER]
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// A file whose first line is that user's password [default: the password is $LAKETAIL_PASSWORD]
    #[arg(long, global = true, value_name = "FILE")]
    password_file: Option<PathBuf>,
}

/// No error shows the argument, as it may hold a secret.
fn key_value(number: usize, text: &str) -> Result<(String, String), Failure> {
    match text.split_once('=') {
        Some((key, value)) if is_key(key.trim()) => Ok((key.trim().to_owned(), value.to_owned())),
        _ => Err(bad_input(format!("--option number {number} is not KEY=VALUE"))),
    }
}

impl Options {
    /// Flags outrank the file of options, which outranks the environment.
    pub fn gather(self, names: Names) -> Result<Properties, Failure> {
        let variables = [(USER, "LAKETAIL_USER"), (PASSWORD, "LAKETAIL_PASSWORD")].into_iter();
        let mut all: Properties =
            variables.filter_map(|(key, name)| Some((key.into(), std::env::var(name).ok()?))).collect();
        if let Some(file) = &self.option_file {
            all.extend(option_file::read(file, names)?);
        }
        let password = self.password_file.as_deref().map(|file| read_text(Some(file))).transpose()?;
        let password = password.map(|(_, text)| text.lines().next().unwrap_or_default().to_owned());
        for (key, value) in [(USER, self.user), (PASSWORD, password)] {
            all.extend(value.map(|value| (key.replacen("client.", "", 1), value)));
        }
        for (number, pair) in (1..).zip(&self.pairs) {
            all.extend([key_value(number, pair)?]);
        }
        Ok(all)
    }
}
