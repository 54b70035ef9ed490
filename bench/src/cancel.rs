//! How long a read takes to return once it is cancelled.

use std::time::{Duration, Instant};

use laketail::{Cancellation, ErrorKind, Properties, Scanner};
use serde_json::{Value, json};

use crate::{Request, Result, new_host, read};

/// Spread evenly over a whole read, so that each of its phases is met.
const MOMENTS: u32 = 12;

/// Under a `memory_limit` four scanners read at once, so that some are waiting for memory.
pub fn slowest(request: &Request) -> Result<Value> {
    read(&new_host(request)?, request)?;
    let began = Instant::now();
    read(&new_host(request)?, request)?;
    let (whole, count) = (began.elapsed(), if request.settings.is_empty() { 1 } else { 4 });
    let mut slowest = Duration::ZERO;
    for moment in 0..MOMENTS {
        let host = new_host(request)?;
        let scanners: Vec<_> = (0..count).map(|_| Scanner::new(&host, Properties::new())).collect();
        let cancellations: Vec<_> = scanners.iter().map(Scanner::cancellation).collect();
        std::thread::scope(|scope| {
            let reads: Vec<_> = (0..)
                .zip(scanners)
                .map(|(n, scanner)| scope.spawn(move || read_until_cancelled(scanner, n, request)))
                .collect();
            std::thread::sleep(whole * (2 * moment + 1) / (2 * MOMENTS));
            let cancelled = Instant::now();
            cancellations.iter().for_each(Cancellation::cancel);
            for read in reads {
                let returned = read.join().map_err(|_| "a reader panicked")??;
                slowest = slowest.max(returned.saturating_duration_since(cancelled));
            }
            Result::Ok(())
        })?;
    }
    Ok(json!({ "ms": slowest.as_secs_f64() * 1e3 }))
}

/// Scanner `n` lists the servers `n` times more, and so shares no tail with the others.
fn read_until_cancelled(mut scanner: Scanner, n: usize, request: &Request) -> laketail::Result<Instant> {
    let outcome = request.ranges.iter().cloned().try_for_each(|mut range| {
        range
            .entry("fluss.client.bootstrap.servers".into())
            .and_modify(|one| *one = vec![&**one; n + 1].join(","));
        scanner.open(&range)?;
        while scanner.next_batch()?.is_some() {}
        Ok(())
    });
    match outcome {
        Err::<(), laketail::Error>(error) if error.kind() != ErrorKind::Cancelled => Err(error),
        _ => Ok(Instant::now()),
    }
}
