//! The records of a log batch as Arrow, in each of the log formats.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::DataType;
use bytes::Buf;

use super::batch::{LogBatch, Served};
use super::rows::{RowDecoder, RowFormat};
use super::schemas::Schemas;
use crate::columns::{IpcDecoder, assemble};
use crate::error::{Result, bail, error};

/// The change type of every record of an append-only batch.
pub(super) const APPEND: u8 = 0;

pub(super) enum RecordDecoder {
    Arrow(ArrowRecords),
    Rows(RowDecoder),
}

pub(super) struct ArrowRecords {
    schemas: Schemas,
    /// By schema id and by whether the server projected.
    layouts: HashMap<(i32, Served), Layout>,
    decoder: IpcDecoder,
}

/// How the columns of an Arrow batch become those of the reader.
struct Layout {
    stored: Vec<(DataType, bool)>,
    /// For each of the reader's columns, its place in `stored`, unless it was added later.
    sources: Vec<Option<usize>>,
}

impl RecordDecoder {
    /// A `format` of `None` is Arrow.
    pub(super) fn new(schemas: Schemas, format: Option<RowFormat>) -> Self {
        match format {
            Some(format) => Self::Rows(RowDecoder::new(schemas, format)),
            None => Self::Arrow(ArrowRecords {
                decoder: IpcDecoder::counted(&schemas.context),
                schemas,
                layouts: HashMap::new(),
            }),
        }
    }

    /// The batch's records at the positions `within`, and the change type of each.
    pub(super) fn decode(
        &mut self,
        batch: &LogBatch,
        served: Served,
        within: Range<usize>,
    ) -> Result<(RecordBatch, Vec<u8>)> {
        match self {
            Self::Arrow(records) => records.decode(batch, served, within),
            Self::Rows(decoder) => {
                let (mut body, mut change_types) = (&batch.body[..], Vec::new());
                for position in 0..within.end {
                    let record = body
                        .try_get_u32_le()
                        .ok()
                        .and_then(|length| body.split_off(..length as usize)?.split_first());
                    let (&change_type, row) =
                        record.ok_or_else(|| error!(Corrupt, "a record does not fit in it"))?;
                    if position >= within.start {
                        decoder.push(batch.schema_id, row)?;
                        change_types.push(change_type);
                    }
                }
                Ok((decoder.finish()?, change_types))
            }
        }
    }
}

impl ArrowRecords {
    fn decode(
        &mut self,
        batch: &LogBatch,
        served: Served,
        within: Range<usize>,
    ) -> Result<(RecordBatch, Vec<u8>)> {
        let (change_types, message) = match batch.body.split_at_checked(batch.record_count) {
            _ if batch.is_append_only => (None, &batch.body[..]),
            Some((change_types, message)) => (Some(&change_types[within.clone()]), message),
            None => bail!(Corrupt, "its change types do not fit in it"),
        };
        let layout = match self.layouts.entry((batch.schema_id, served)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Layout::new(&self.schemas, batch.schema_id, served)?),
        };
        let arrays = self.decoder.decode(message, &layout.stored, batch.record_count)?;
        self.decoder.hand_over(self.schemas.context.grants.budget.batch_bytes());
        let stored = layout.sources.iter().map(|source| arrays[(*source)?].as_ref());
        let rows = assemble(&self.schemas.schema, stored, batch.record_count)?;
        let rows = part_of(rows, &within)?;
        Ok((rows, change_types.map_or_else(|| vec![APPEND; within.len()], <[u8]>::to_vec)))
    }
}

/// A small part is copied, or else a tail of ten rows would hold the whole batch's memory.
fn part_of(rows: RecordBatch, within: &Range<usize>) -> Result<RecordBatch> {
    if within.len() == rows.num_rows() {
        return Ok(rows);
    }
    if 2 * within.len() > rows.num_rows() || rows.num_columns() == 0 {
        return Ok(rows.slice(within.start, within.len()));
    }
    Ok(take_record_batch(&rows, &UInt32Array::from_iter_values(within.start as u32..within.end as u32))?)
}

impl Layout {
    fn new(schemas: &Schemas, schema_id: i32, served: Served) -> Result<Self> {
        let (written, sources) = schemas.written(schema_id)?;
        if served == Served::Whole {
            let stored = (0..)
                .zip(&written)
                .map(|(place, column)| (column.fluss_type.in_arrow_log(), sources.contains(&Some(place))));
            return Ok(Self { stored: stored.collect(), sources });
        }
        // The server projects by position in the batch's own schema.
        if !sources.iter().zip(&schemas.positions).all(|(source, position)| *source == Some(*position)) {
            bail!(Unsupported, "columns have moved since schema {schema_id}");
        }
        let stored =
            schemas.positions.iter().map(|&position| (written[position].fluss_type.in_arrow_log(), true));
        Ok(Self { stored: stored.collect(), sources: (0..sources.len()).map(Some).collect() })
    }
}
