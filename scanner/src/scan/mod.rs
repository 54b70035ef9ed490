//! The scanner, which joins sources to the merge; and the one executor of a plan's ranges.

mod adbc;
mod conditions;
mod environment;
mod executor;
mod full;
mod host;
mod key_filter;
mod lake;
mod log;
mod overflow;
mod overlay;
mod reader;
mod scanner;
mod selection;
mod shared_tails;
mod tail;
mod workers;

pub use self::executor::{Execution, Rows, execute_ranges};
pub(crate) use self::executor::{Job, Limit, count_schema};
pub use self::host::Host;
pub use self::scanner::Scanner;
pub(crate) use self::scanner::never_skipped;
pub use self::workers::Progress;
