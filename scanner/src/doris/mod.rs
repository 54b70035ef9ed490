//! What the Doris plugin's scanner does: reads a range, and lays its batches out as Doris's columns.

mod layout;
mod parameters;
mod statistics;

use std::num::NonZeroUsize;

use arrow::array::RecordBatch;

pub(crate) use self::parameters::column_types;
pub use crate::doris::layout::Zone;
use crate::doris::layout::{DorisColumn, Memory};
use crate::error::{Error, Result, error};
use crate::host::Cancellation;
use crate::range::{Lookup, Properties, keys};
use crate::scan::{Host, Scanner};

/// Reads one range, as Doris makes a scanner for each.
pub struct Reader {
    scanner: Scanner,
    columns: Vec<DorisColumn>,
    zone: Zone,
    memory: Memory,
    is_tail: bool,
    has_ended: bool,
    /// Kept, so that a batch that could not be laid out is never skipped.
    failure: Option<Error>,
}

impl Reader {
    /// `parameters` are the range's keys with Doris's column lists. `zone` is the one that their
    /// `time_zone` names.
    pub fn open(host: &Host, parameters: &Properties, zone: Zone) -> Result<Self> {
        let map = Lookup::new(parameters);
        let types = column_types(map)?;
        let mut scanner = Scanner::new(host, Properties::new());
        let schema = scanner.open(parameters)?;
        let columns = schema.fields().iter().zip(&types).map(|(field, wanted)| {
            DorisColumn::new(field.data_type(), wanted).map_err(|error| in_column(error, field.name()))
        });
        Ok(Self {
            columns: columns.collect::<Result<_>>()?,
            scanner,
            zone,
            memory: Memory::default(),
            is_tail: map.text(keys::RANGE_TYPE).is_some_and(|kind| kind.eq_ignore_ascii_case("PK_TAIL")),
            has_ended: false,
            failure: None,
        })
    }

    /// The next batch's meta array, or `None` at the end: the row count, and then the addresses of each
    /// column's buffers. They are valid until the next call, or until the reader is dropped.
    pub fn next_batch(&mut self, max_rows: NonZeroUsize) -> Result<Option<&[u64]>> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.memory.clear();
        self.scanner.set_batch_rows(max_rows);
        let Some(batch) = self.scanner.next_batch()? else {
            self.has_ended = true;
            return Ok(None);
        };
        self.failure = Some(error!(Internal, "a batch was lost to a panic"));
        self.failure = self.lay_out(&batch).err();
        self.failure.clone().map_or(Ok(Some(self.memory.words())), Err)
    }

    fn lay_out(&mut self, batch: &RecordBatch) -> Result<()> {
        self.memory.add_count(batch.num_rows());
        let arrays = batch.columns().iter().zip(batch.schema_ref().fields());
        self.columns.iter().zip(arrays).try_for_each(|(column, (array, field))| {
            let written = column.write(array, None, &self.zone, &mut self.memory);
            written.map_err(|error| in_column(error, field.name()))
        })
    }

    /// How many columns a batch has.
    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    /// A handle with which another thread can cancel this reader.
    pub fn cancellation(&self) -> Cancellation {
        self.scanner.cancellation()
    }
}

fn in_column(error: Error, name: &str) -> Error {
    error.during(format_args!("column `{name}`"))
}
