//! Runs one timed read for each JSON request on standard input. The harness decides what and when.

mod c_abi;
mod floors;
mod paimon_peer;
mod tally;

use std::io::{self, BufRead};
use std::path::PathBuf;

use laketail::{Host, Properties, Scanner, Settings};
use serde::Deserialize;
use serde_json::{Value, json};

use self::tally::Tally;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Deserialize)]
struct Request {
    command: String,
    ranges: Vec<Properties>,
    columns: Vec<String>,
    /// Whether to sum every column, which a timed read does not.
    verify: bool,
    /// Whether to keep the host's connections between reads. Otherwise each starts with nothing.
    warm: bool,
    library: PathBuf,
    segments: Vec<PathBuf>,
}

fn main() -> Result<()> {
    let mut readers = Readers::default();
    for line in io::stdin().lock().lines() {
        match readers.answer(&serde_json::from_str(&line?)?) {
            Ok(result) => println!("{}", json!({ "result": result })),
            Err(error) => println!("{}", json!({ "error": error.to_string() })),
        }
    }
    Ok(())
}

#[derive(Default)]
struct Readers {
    host: Option<Host>,
    c_host: Option<c_abi::Host>,
}

impl Readers {
    fn answer(&mut self, request: &Request) -> Result<Value> {
        if !request.warm {
            *self = Self::default();
        }
        let tally = match request.command.as_str() {
            "lake_files" => return Ok(json!(paimon_peer::files(request)?)),
            "laketail" => read(kept(&mut self.host, || Ok(Host::new(Settings::default())?))?, request)?,
            "laketail_c" => kept(&mut self.c_host, || c_abi::Host::new(&request.library))?.read(request)?,
            "paimon" => paimon_peer::read(request)?,
            "parquet_floor" => floors::parquet(request)?,
            "ipc_floor" => floors::ipc(request)?,
            other => return Err(format!("unknown reader {other}").into()),
        };
        Ok(tally.finish())
    }
}

fn kept<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    Ok(match slot {
        Some(value) => value,
        None => slot.insert(make()?),
    })
}

fn read(host: &Host, request: &Request) -> Result<Tally> {
    let mut tally = Tally::start(request);
    let mut scanner = Scanner::new(host, Properties::new());
    for range in &request.ranges {
        scanner.open(range)?;
        while let Some(batch) = scanner.next_batch()? {
            tally.add(&batch);
        }
    }
    Ok(tally)
}
