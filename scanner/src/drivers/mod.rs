//! ADBC drivers: found by absolute path, verified, loaded once, and called only on threads of our own.

mod calls;
mod check;
mod databases;
mod handle;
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

pub use self::check::DriverReport;
pub(crate) use self::check::{report_driver, verify_driver};
pub(crate) use self::databases::Databases;
pub(crate) use self::reader::{AdbcReader, DriverAccess};
pub(crate) use self::request::Call;
pub use self::request::{Metadata, TablePath};
