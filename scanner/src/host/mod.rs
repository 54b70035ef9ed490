//! What a host process grants: settings, threads, memory, caches, logging, cancellation and counters.

mod budget;
mod cache;
mod checksum;
mod context;
mod counters;
mod grants;
mod log;
mod read_ahead;
mod retry_policy;
mod settings;

pub(crate) use self::budget::{Account, Budget, Cost, Reservation, Shelved};
pub(crate) use self::cache::{Cache, Caches, Lifetime, Slot};
pub(crate) use self::checksum::Checksum;
pub use self::context::Cancellation;
pub(crate) use self::context::Context;
pub(crate) use self::counters::Counter;
pub use self::counters::Counters;
pub(crate) use self::grants::{Grants, THREAD_PREFIX};
pub use self::log::LogLevel;
pub(crate) use self::log::Logger;
pub(crate) use self::read_ahead::ReadAhead;
pub(crate) use self::retry_policy::{RetryPolicy, stalled};
pub use self::settings::Settings;
