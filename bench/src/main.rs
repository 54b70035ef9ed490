//! Runs one timed read for each JSON request on standard input. The harness decides what and when.

mod bare_driver;
mod c_abi;
mod cancel;
mod floors;
mod paimon_peer;
mod tally;

use std::collections::BTreeMap;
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
    /// Whether the statement is planned within the timed read.
    plans: bool,
    #[serde(default)]
    uri: String,
    #[serde(default)]
    sql: String,
    /// Host settings.
    #[serde(default)]
    settings: Properties,
    /// For peers: the key's columns, a BIGINT column with its bounds, and the limit.
    #[serde(default)]
    key: Vec<String>,
    between: Option<(String, i64, i64)>,
    limit: Option<usize>,
    connects_by: Option<Properties>,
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
            "cancel" => return cancel::slowest(request),
            "laketail" | "laketail_lake" | "laketail_spilled" => {
                let host = kept(&mut self.host, || new_host(request))?;
                connected(request, |request| read(host, request))?
            }
            "laketail_threads" | "laketail_spilled_threads" => {
                let host = new_host(request)?;
                connected(request, |request| read_buckets_at_once(&host, request))?
            }
            "laketail_c" => {
                let host = kept(&mut self.c_host, || c_abi::Host::new(&request.library))?;
                connected(request, |request| host.read(request))?
            }
            "bare_driver" | "laketail_adbc" => bare_driver::read(request)?,
            "paimon" => paimon_peer::read(request)?,
            "parquet_floor" => floors::parquet(request)?,
            "ipc_floor" => floors::ipc(request)?,
            other => return Err(format!("unknown reader {other}").into()),
        };
        Ok(tally.finish())
    }
}

fn new_host(request: &Request) -> Result<Host> {
    let mut settings = Settings::load(Path::new("/"))?;
    request.settings.iter().try_for_each(|(name, value)| settings.set(name, value))?;
    Ok(Host::new(settings)?)
}

fn kept<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    Ok(match slot {
        Some(value) => value,
        None => slot.insert(make()?),
    })
}

/// Reads once the host has a connection, as Java has.
fn connected(request: &Request, read: impl Fn(&Request) -> Result<Tally>) -> Result<Tally> {
    if let Some(range) = request.connects_by.clone() {
        read(&Request { ranges: vec![range], plans: false, ..request.clone() })?;
    }
    read(request)
}

fn read(host: &Host, request: &Request) -> Result<Tally> {
    let mut tally = Tally::start(request);
    let mut scanner = Scanner::new(host, Properties::new());
    let plan = request
        .plans
        .then(|| laketail::plan(host, &request.uri, &request.sql, &Properties::new()))
        .transpose()?;
    for range in plan.map_or_else(|| request.ranges.clone(), |plan| plan.ranges.iter().collect()) {
        scanner.open(range)?;
        while let Some(batch) = scanner.next_batch()? {
            tally.add(&batch);
        }
    }
    Ok(tally)
}

/// A thread for each bucket.
fn read_buckets_at_once(host: &Host, request: &Request) -> Result<Tally> {
    let mut buckets = BTreeMap::new();
    for range in &request.ranges {
        let of_tail = range.get("fluss.union.tail").and_then(|tail| tail.split(':').nth(1));
        let bucket = of_tail.unwrap_or_else(|| &range["fluss.bucket_id"]);
        buckets
            .entry(bucket)
            .or_insert_with(|| Request { ranges: Vec::new(), ..request.clone() })
            .ranges
            .push(range.clone());
    }
    let whole = Tally::start(request);
    std::thread::scope(|scope| {
        let start = |bucket| scope.spawn(move || read(host, bucket).map_err(|error| error.to_string()));
        let reads: Vec<_> = buckets.values().map(start).collect();
        reads
            .into_iter()
            .try_fold(whole, |whole, read| Ok(whole.join(read.join().map_err(|_| "a reader panicked")??)))
    })
}
