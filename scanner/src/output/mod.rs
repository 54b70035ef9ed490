//! Gives rows the shape that the caller asked for.

mod batches;

pub(crate) use self::batches::Batches;
