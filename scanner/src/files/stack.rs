//! The decoders of lake files recurse through a column's type, and a host's threads may have small stacks.

use arrow::datatypes::{DataType, Fields};

use crate::error::{Result, bail};

/// Types up to this depth fit in any stack on which a flat one does.
const SHALLOW: usize = 4;
const BASE_BYTES: usize = 32 << 10;
const BYTES_PER_LEVEL: usize = 8 << 10;

#[derive(Clone, Copy)]
pub(crate) struct StackNeed {
    depth: usize,
}

fn depth(data_type: &DataType) -> usize {
    match data_type {
        DataType::List(inner) | DataType::Map(inner, _) => 1 + depth(inner.data_type()),
        DataType::Struct(fields) => 1 + StackNeed::of(fields).depth,
        _ => 0,
    }
}

impl StackNeed {
    pub(crate) fn of(columns: &Fields) -> Self {
        Self { depth: columns.iter().map(|column| depth(column.data_type())).max().unwrap_or(0) }
    }

    pub(crate) fn check(self) -> Result<()> {
        let Self { depth } = self;
        let needed = BASE_BYTES + depth * BYTES_PER_LEVEL;
        if depth > SHALLOW && stacker::remaining_stack().is_some_and(|left| left < needed) {
            let kib = needed >> 10;
            bail!(
                LimitExceeded,
                "a column nested {depth} deep needs {kib} KiB of stack, which this thread does not have"
            );
        }
        Ok(())
    }
}
