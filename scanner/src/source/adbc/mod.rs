//! ADBC drivers: found by absolute path, verified, loaded once, and called only on threads of our own.

mod calls;
mod check;
mod databases;
mod handoff;
mod image;
mod reader;
mod registry;
mod resolve;
mod secrets;
mod stream;
mod threads;

pub use self::check::{DriverReport, check_driver};
pub(crate) use self::reader::AdbcReader;
