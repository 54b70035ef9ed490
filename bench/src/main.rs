//! Runs one timed read for each JSON request on standard input. The harness decides what and when.

mod bare_driver;
mod c_abi;
mod floors;
mod paimon_peer;
mod tally;

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use laketail::{Host, Properties, Scanner, Settings};
use serde::Deserialize;
use serde_json::{Value, json};

use self::tally::Tally;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Deserialize)]
struct Request {
    command: String,
    ranges: Vec<Properties>,
    columns: Vec<String>,
    /// Whether to sum every column, which a timed read does not.
    verify: bool,
    /// Whether to keep the host between reads. Otherwise each has a new one, and so no shared tail.
    warm: bool,
    library: PathBuf,
    #[serde(default)]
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
            "laketail" => {
                let host = kept(&mut self.host, || Ok(Host::new(Settings::load(Path::new("/"))?)?))?;
                connected(request, |request| read(host, request))?
            }
            "laketail_c" => {
                let host = kept(&mut self.c_host, || c_abi::Host::new(&request.library))?;
                connected(request, |request| host.read(request))?
            }
            "bare_driver" => bare_driver::read(request)?,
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

/// Reads once the host has a connection, as Java has. One record of a `LOG` range makes no tail.
fn connected(request: &Request, read: impl Fn(&Request) -> Result<Tally>) -> Result<Tally> {
    if let Some(mut range) =
        request.ranges.last().filter(|range| range.contains_key("fluss.bucket_id")).cloned()
    {
        let stop = range["fluss.log_start_offset"].parse::<i64>()? + 1;
        range.insert("fluss.range_type".into(), "LOG".into());
        range.insert("fluss.log_stop_offset".into(), stop.to_string());
        read(&Request { ranges: vec![range], ..request.clone() })?;
    }
    read(request)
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
