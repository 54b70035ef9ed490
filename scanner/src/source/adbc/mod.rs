//! ADBC drivers: found by absolute path, verified, loaded once, and called only on threads of our own.

mod calls;
mod check;
mod databases;
mod handoff;
mod image;
mod last_connection;
mod reader;
mod registry;
mod request;
mod resolve;
mod secrets;
mod stream;
mod threads;

pub(crate) use self::check::verify_driver;
pub use self::check::{DriverReport, check_driver};
pub(crate) use self::reader::AdbcReader;
pub(crate) use self::request::Call;
pub use self::request::{Metadata, TablePath};
