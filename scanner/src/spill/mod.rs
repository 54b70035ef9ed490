//! Sorted runs on disk, for what does not fit in memory. They become layers of the same merge.

mod file;
mod sorter;
mod space;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};

pub(crate) use self::sorter::{Sorted, Sorter};
use self::space::Place;
pub(crate) use self::space::SpillSpace;
use crate::columns::{ChangeStream, Changes, IpcDecoder, batch};
use crate::error::Result;
use crate::host::{Context, Counter};
use crate::merge::{KeyLayout, Keys, Marked, Run};

/// A merge holds a block of each run, so a block is this small a part of a full batch.
const BLOCKS_PER_BATCH: usize = 64;

/// What a layer adds to a merge.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Contribution {
    Rows,
    /// It only hides the rows of older layers. Another range gives its own.
    KeysOnly,
}

/// Writes runs of one schema.
pub(crate) struct Spill {
    space: Arc<SpillSpace>,
    schema: SchemaRef,
    key: Vec<usize>,
}

/// Changes in strictly ascending key order.
pub(crate) struct SpilledRun {
    spill: Arc<Spill>,
    /// `None` if there are no blocks.
    first_key: Option<Keys>,
    /// Each with its number of rows.
    blocks: Vec<(Place, usize)>,
}

impl Spill {
    /// `key` holds positions in `schema`.
    pub(crate) fn new(space: &Arc<SpillSpace>, schema: &SchemaRef, key: &[usize]) -> Arc<Self> {
        Arc::new(Self { space: space.clone(), schema: schema.clone(), key: key.to_vec() })
    }

    /// `changes` must be in key order, which the merge checks.
    pub(crate) fn write(
        self: &Arc<Self>,
        context: &Context,
        changes: impl Iterator<Item = Result<Changes>>,
    ) -> Result<Arc<SpilledRun>> {
        let retracts = Arc::new(Field::new("retracts", DataType::Boolean, false));
        let stored = Arc::new(Schema::new([&self.schema.fields()[..], &[retracts]].concat()));
        let options = IpcWriteOptions::try_new(8, false, arrow::ipc::MetadataVersion::V5)?;
        let mut encoder = StreamWriter::try_new_with_options(Vec::new(), &stored, options)?;
        let block_bytes = (context.grants.budget.batch_bytes() / BLOCKS_PER_BATCH).max(64 << 10);
        let (layout, mut first_key, mut blocks) =
            (KeyLayout::new(&self.schema, &self.key)?, None, Vec::<(Place, usize)>::new());
        for changes in changes {
            context.check_cancelled()?;
            let Changes { rows, retractions } = changes?;
            let count = rows.num_rows();
            if first_key.is_none() && count > 0 {
                first_key = Some(layout.keys(&rows.slice(0, 1))?.take(vec![0])?);
            }
            let block_rows = (count * block_bytes / rows.get_array_memory_size().max(1)).max(1);
            let retractions =
                BooleanArray::from(retractions.unwrap_or_else(|| BooleanBuffer::new_unset(count)));
            let rows = batch(stored.clone(), [rows.columns(), &[Arc::new(retractions)]].concat(), count)?;
            for start in (0..count).step_by(block_rows) {
                let block = rows.slice(start, block_rows.min(count - start));
                encoder.get_mut().clear();
                encoder.write(&block)?;
                let place = self.space.append(blocks.last().map(|(last, _)| last), encoder.get_ref())?;
                blocks.push((place, block.num_rows()));
                context.counters.add(Counter::SpilledBytes, encoder.get_ref().len());
            }
        }
        context.counters.add(Counter::SpilledRuns, 1);
        Ok(Arc::new(SpilledRun { spill: self.clone(), first_key, blocks }))
    }
}

impl SpilledRun {
    /// The columns at the positions `columns`, which ascend.
    fn read(self: &Arc<Self>, context: &Context, columns: &[usize]) -> Result<ChangeStream> {
        let fields = self.spill.schema.fields().iter().enumerate();
        let stored = fields.map(|(position, field)| (field.data_type().clone(), columns.contains(&position)));
        let stored: Vec<_> = stored.chain([(DataType::Boolean, true)]).collect();
        let (run, context, schema) =
            (self.clone(), context.clone(), Arc::new(self.spill.schema.project(columns)?));
        let mut decoder = IpcDecoder::counted(&context);
        Ok(Box::new((0..self.blocks.len()).map(move |block| {
            context.check_cancelled()?;
            let (place, count) = &run.blocks[block];
            let arrays = decoder.decode(&place.read()?, &stored, *count)?;
            let mut arrays: Vec<ArrayRef> = arrays.into_iter().flatten().collect();
            let retractions = arrays.pop().map(|retracts| retracts.as_boolean().values().clone());
            Ok(Changes { rows: RecordBatch::try_new(schema.clone(), arrays)?, retractions })
        })))
    }

    /// What a merge holds of it at a time.
    fn largest_block(&self) -> usize {
        self.blocks.iter().map(|(place, _)| place.length).max().unwrap_or(0)
    }

    pub(crate) fn changes(self: &Arc<Self>, context: &Context) -> Result<ChangeStream> {
        self.read(context, &Vec::from_iter(0..self.spill.schema.fields().len()))
    }

    /// As a layer of a merge.
    pub(crate) fn layer(
        self: &Arc<Self>,
        context: &Context,
        contribution: Contribution,
    ) -> Result<Option<Run>> {
        let Spill { schema, key, .. } = &*self.spill;
        let gives_rows = contribution == Contribution::Rows;
        let columns: Vec<_> =
            (0..schema.fields().len()).filter(|column| gives_rows || key.contains(column)).collect();
        let key: Vec<_> = key.iter().map(|key| columns.partition_point(|column| column < key)).collect();
        let mut changes = self.read(context, &columns)?;
        if !gives_rows {
            let retract = |Changes { rows, .. }| Changes {
                retractions: Some(BooleanBuffer::new_set(rows.num_rows())),
                rows,
            };
            changes = Box::new(changes.map(move |changes| changes.map(retract)));
        }
        let batches = Marked::each(changes, &KeyLayout::new(&schema.project(&columns)?, &key)?);
        Ok(self.first_key.clone().map(|lower_bound| Run {
            name: "a spilled run".into(),
            lower_bound,
            batches,
        }))
    }
}

/// `runs` are oldest first, and the layers newest first.
pub(crate) fn layers(
    context: &Context,
    runs: &[Arc<SpilledRun>],
    contribution: Contribution,
) -> Result<Vec<Run>> {
    runs.iter().rev().filter_map(|run| run.layer(context, contribution).transpose()).collect()
}
