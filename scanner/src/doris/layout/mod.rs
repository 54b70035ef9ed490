//! Arrow columns in the off-heap layout that Doris's JNI reader copies from.

mod column;
mod memory;
#[cfg(test)]
mod tests;
mod time;
mod types;
mod zone;

pub(crate) use self::column::DorisColumn;
pub(crate) use self::memory::Memory;
pub(crate) use self::types::{FieldNames, Type};
pub use self::zone::Zone;
