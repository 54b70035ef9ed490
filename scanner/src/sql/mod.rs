//! The SQL that laketail takes. It is read token by token, not as a general syntax tree, so that
//! nothing outside the grammar can be overlooked.

mod condition;
mod effect;
mod select;
mod tokens;

pub(crate) use self::condition::{Comparison, Conjunct, Expr, Literal, parse_condition};
pub(crate) use self::effect::Effect;
pub(crate) use self::select::{Projection, Select, View};

/// What parsing and binding take at their peak for each byte of a long list of numbers.
pub(crate) const PARSE_BYTES_PER_BYTE: usize = 40;

/// Runs one level of a walk over a condition, on more stack if a host's thread has too little left.
pub(crate) fn with_stack<T>(walk: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(48 << 10, 1 << 20, walk)
}

/// The one catalog, for clients that name a table in three parts.
pub(crate) const CATALOG: &str = "fluss";
