//! Reads an Apache Fluss table as its Paimon lake plus its log tail, merged by key, as Arrow.
//!
//! A [`Host`] owns what scans share. [`plan()`] turns a `SELECT` into ranges, and a [`Scanner`]
//! reads any ranges, whether planned here or by Apache Doris. Every call blocks its thread, so an async
//! program makes it through `spawn_blocking`.
//!
//! Two features are on by default: `cli` builds the command line, and `vendored-openssl` builds OpenSSL
//! in, where the system's would be linked otherwise.
//!
//! ```no_run
//! use laketail::{Host, Properties, Scanner, Settings};
//!
//! let host = Host::new(Settings::default())?;
//! let options = Properties::new();
//! let plan = laketail::plan(&host, "fluss://localhost:9123", "SELECT * FROM shop.orders", &options)?;
//! let mut scanner = Scanner::new(&host, options);
//! for range in &plan.ranges {
//!     scanner.open(range)?;
//!     while let Some(batch) = scanner.next_batch()? {
//!         println!("{} rows", batch.num_rows());
//!     }
//! }
//! # Ok::<(), laketail::Error>(())
//! ```

mod catalog;
mod columns;
mod drivers;
mod error;
mod files;
mod filter;
mod host;
#[cfg(test)]
mod layout_tests;
mod merge;
mod output;
mod plan;
mod range;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod released_tests;
mod scan;
mod source;
mod spill;
mod sql;
mod storage;
mod suggest;
mod verify;

pub use arrow;
pub use drivers::DriverReport;
pub use error::{Error, ErrorKind, Result};
pub use host::{Cancellation, Counters, LogLevel, Settings};
pub use plan::{Column, Plan, Ranges, describe, explain, plan, tables};
pub use range::{Properties, planned_limit};
pub use scan::{Execution, Host, Progress, Rows, Scanner, execute_ranges};
pub use session::check_driver;
pub use verify::{Difference, Verification, verify};

// What is hidden below serves `liblaketail.so`, the fuzzer and the benchmarks, and is not a stable interface.
#[doc(hidden)]
pub mod doris;
#[doc(hidden)]
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
#[doc(hidden)]
pub mod process;
#[doc(hidden)]
pub mod session;
#[doc(hidden)]
pub mod sync;
#[doc(hidden)]
pub use plan::is_option;
#[doc(hidden)]
pub use range::PrintedRange;

/// The inner loops.
#[doc(hidden)]
pub mod kernels {
    pub use crate::columns::{ChangeStream, Changes, IpcDecoder};
    pub use crate::merge::{KeyLayout, Marked, Replay, Run, RunMerge};
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
