//! Turns the batches of a data file into changes in the reader's columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType as ArrowType, Int8Type, Schema, SchemaRef};
use paimon::spec::VALUE_KIND_FIELD_NAME;

use crate::columns::{ChangeStream, Changes, assemble, expanded_bytes, types};
use crate::error::{Result, error};
use crate::files::{DeletionVector, Slice};
use crate::host::{Context, Counter};

const UPDATE_BEFORE: i8 = 1;
const DELETE: i8 = 3;

/// Batches as they are stored, with the name there of each wanted column that they have.
pub(super) struct Stored {
    pub(super) slice: Slice,
    pub(super) names: Vec<Option<String>>,
}

impl Stored {
    pub(super) fn into_changes(
        self,
        context: &Context,
        mut schema: SchemaRef,
        deletions: Option<DeletionVector>,
    ) -> ChangeStream {
        let Self { slice: Slice { batches, mut positions, .. }, names } = self;
        let context = context.clone();
        let mut places: Option<Vec<Option<usize>>> = None;
        let mut memory = context.memory.reservation();
        Box::new(batches.map(move |batch| {
            context.check_cancelled()?;
            let batch = batch?;
            memory.resize(batch.columns().iter().map(own_bytes).sum())?;
            context.counters.add(Counter::LakeRowsRead, batch.num_rows());
            let places = match &mut places {
                Some(places) => places,
                unknown => {
                    let place = |name: &Option<String>| {
                        name.as_ref().map(|name| batch.schema().index_of(name)).transpose()
                    };
                    let found: Vec<_> = names.iter().map(place).collect::<Result<_, _>>()?;
                    schema = with_views(
                        &schema,
                        found.iter().map(|place| place.map(|place| batch.column(place).data_type())),
                    );
                    unknown.insert(found)
                }
            };
            let stored = places.iter().map(|place| place.map(|place| batch.column(place)));
            let deleted = deletions.as_ref().map(|vector| vector.mask(&mut positions, batch.num_rows()));
            let masks = [retractions(&batch)?, deleted.transpose()?];
            let retractions = masks.into_iter().flatten().reduce(|kinds, deleted| &kinds | &deleted);
            Ok(Changes { rows: assemble(&schema, stored, batch.num_rows())?, retractions })
        }))
    }
}

/// Views point into pages, which are counted already. What they will be copied to is not.
fn own_bytes(column: &ArrayRef) -> usize {
    match column.data_type() {
        ArrowType::Utf8View | ArrowType::BinaryView => expanded_bytes(column),
        _ => column.get_array_memory_size(),
    }
}

/// `schema` with the type of each column that is `stored` as views.
fn with_views<'a>(schema: &Schema, stored: impl Iterator<Item = Option<&'a ArrowType>>) -> SchemaRef {
    let fields =
        schema.fields().iter().zip(stored).map(|(field, stored)| match types::view_of(field.data_type()) {
            Some(view) if stored == Some(view) => {
                Arc::new(field.as_ref().clone().with_data_type(view.clone()))
            }
            _ => field.clone(),
        });
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

fn retractions(batch: &RecordBatch) -> Result<Option<BooleanBuffer>> {
    let Some(kinds) = batch.column_by_name(VALUE_KIND_FIELD_NAME) else { return Ok(None) };
    let kinds = kinds.as_primitive_opt::<Int8Type>().filter(|_| kinds.null_count() == 0);
    let kinds = kinds.ok_or_else(|| error!(Corrupt, "its row kinds are not valid"))?.values();
    Ok(Some(BooleanBuffer::collect_bool(kinds.len(), |row| matches!(kinds[row], UPDATE_BEFORE | DELETE))))
}
