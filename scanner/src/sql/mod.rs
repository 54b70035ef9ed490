//! The SQL that laketail takes. It is read token by token, not as a general syntax tree, so that
//! nothing outside the grammar can be overlooked.

mod condition;
mod effect;
mod select;
mod tokens;

pub(crate) use self::condition::{Comparison, Conjunct, Expr, Literal, parse_condition};
pub(crate) use self::effect::Effect;
pub(crate) use self::select::{Projection, Select, View};

/// The one catalog, for clients that name a table in three parts.
pub(crate) const CATALOG: &str = "fluss";
