//! Options from the command line, from files and from the environment.

use std::path::{Path, PathBuf};

use clap::Args;
use laketail::Properties;

use crate::failure::{Failure, bad_input};
use crate::input::read_text;

/// In Doris's doubled spelling, which the catalog's outranks.
const USER: &str = "fluss.client.client.security.sasl.username";
const PASSWORD: &str = "fluss.client.client.security.sasl.password";

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Options {
    /// An option under its Doris catalog name, such as fluss.union_read.mode=required
    #[arg(long = "option", global = true, value_name = "KEY=VALUE", value_parser = key_value)]
    pairs: Vec<(String, String)>,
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

fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

fn read_pairs(file: &Path) -> Result<Vec<(String, String)>, Failure> {
    let (name, text) = read_text(Some(file))?;
    let lines =
        (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    // The line is not shown, as it may hold a secret.
    let pair = |(number, line)| {
        key_value(line).map_err(|cause| bad_input(format!("line {number} of {name}: {cause}")))
    };
    lines.map(|line| pair(line).map(|(key, value)| (key, value.trim_start().to_owned()))).collect()
}

impl Options {
    /// Flags outrank the file of options, which outranks the environment.
    pub fn gather(self) -> Result<Properties, Failure> {
        let variables = [(USER, "LAKETAIL_USER"), (PASSWORD, "LAKETAIL_PASSWORD")].into_iter();
        let mut all: Properties =
            variables.filter_map(|(key, name)| Some((key.into(), std::env::var(name).ok()?))).collect();
        all.extend(self.option_file.as_deref().map(read_pairs).transpose()?.into_iter().flatten());
        let password = self.password_file.as_deref().map(|file| read_text(Some(file))).transpose()?;
        let password = password.map(|(_, text)| text.lines().next().unwrap_or_default().to_owned());
        for (key, value) in [(USER, self.user), (PASSWORD, password)] {
            all.extend(value.map(|value| (key.replacen("client.", "", 1), value)));
        }
        all.extend(self.pairs);
        Ok(all)
    }
}
