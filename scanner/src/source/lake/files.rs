//! The rows of a split: file by file and unmerged, or merged by the `paimon` crate.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Int8Type, SchemaRef};
use futures::TryStreamExt;
use paimon::DataSplit;
use paimon::spec::{DataField, DataType, TinyIntType, VALUE_KIND_FIELD_ID, VALUE_KIND_FIELD_NAME};

use super::{LakeTable, parquet};
use crate::columns::{ChangeStream, Changes, RowStream, assemble, deferred};
use crate::error::{Result, error};
use crate::host::{Context, Counter};

const UPDATE_BEFORE: i8 = 1;
const DELETE: i8 = 3;

/// Batches as they are stored, with the name there of each wanted column that they have.
struct Stored {
    batches: RowStream,
    names: Vec<Option<String>>,
}

impl LakeTable {
    /// The split's rows after the crate's own merge.
    pub(crate) fn read_merged(
        &self,
        context: &Context,
        split: &DataSplit,
        schema: SchemaRef,
    ) -> Result<ChangeStream> {
        context.counters.add(Counter::LakeFiles, split.data_files().len());
        let stored = self.read_with_crate(context, split.clone(), self.fields(&schema)?)?;
        Ok(stored.into_changes(context, schema))
    }

    /// The rows of the split's file `index`, in file order and without those in its deletion vector.
    /// The file is opened when its first rows are asked for.
    pub(crate) fn read_file(
        self: &Arc<Self>,
        context: &Context,
        split: &Arc<DataSplit>,
        index: usize,
        schema: SchemaRef,
    ) -> ChangeStream {
        let location = split.data_file_path(&split.data_files()[index]);
        let (table, context, split) = (self.clone(), context.clone(), split.clone());
        let changes = deferred(move || {
            Ok(table.open_file(&context, &split, index, &schema)?.into_changes(&context, schema))
        });
        let during = move |error: crate::Error| error.during(format_args!("the lake file {location}"));
        Box::new(changes.map(move |changes| changes.map_err(&during)))
    }

    fn open_file(
        &self,
        context: &Context,
        split: &DataSplit,
        index: usize,
        schema: &SchemaRef,
    ) -> Result<Stored> {
        context.counters.add(Counter::LakeFiles, 1);
        let file = &split.data_files()[index];
        let deletions = split.deletion_file_for_data_file_index(index);
        let mut fields = self.fields(schema)?;
        let reads_kinds = !self.key.is_empty() && file.delete_row_count != Some(0);

        let location = split.data_file_path(file);
        if let (Some(path), None) = (parquet::local_path(&location), deletions)
            && let Some(names) = self.names_in_schema(context, file.schema_id, &fields)?
        {
            let stored = names.iter().zip(schema.fields());
            let mut wanted: Vec<_> =
                stored.filter_map(|(name, field)| Some((name.as_deref()?, field.data_type()))).collect();
            wanted.extend(reads_kinds.then_some((VALUE_KIND_FIELD_NAME, &arrow::datatypes::DataType::Int8)));
            return Ok(Stored { batches: parquet::read(path, &wanted, file.row_count)?, names });
        }

        if reads_kinds {
            let kind = DataType::TinyInt(TinyIntType::new());
            fields.push(DataField::new(VALUE_KIND_FIELD_ID, VALUE_KIND_FIELD_NAME.into(), kind));
        }
        // The crate never merges a streaming split.
        let alone = DataSplit::builder()
            .with_snapshot(split.snapshot_id())
            .with_partition(split.partition().clone())
            .with_bucket(split.bucket())
            .with_bucket_path(split.bucket_path().to_owned())
            .with_total_buckets(split.total_buckets())
            .with_data_files(vec![file.clone()])
            .with_data_deletion_files(vec![deletions.cloned()])
            .with_streaming(true);
        self.read_with_crate(context, alone.build()?, fields)
    }

    fn fields(&self, schema: &SchemaRef) -> Result<Vec<DataField>> {
        schema.fields().iter().map(|field| self.paimon_field(field.name()).cloned()).collect()
    }

    /// What `fields` were called in an older schema, matched by id. `None` if a type has changed
    /// since, which the crate's reader knows how to handle.
    fn names_in_schema(
        &self,
        context: &Context,
        id: i64,
        fields: &[DataField],
    ) -> Result<Option<Vec<Option<String>>>> {
        let loaded;
        let written = if id == self.schema_id() {
            self.paimon.schema()
        } else {
            let load = async { Ok(self.paimon.schema_manager().schema(id).await?) };
            loaded = context.wait(format_args!("reading schema {id}"), load)?;
            &loaded
        };
        let name = |field: &DataField| match written.fields().iter().find(|old| old.id() == field.id()) {
            Some(old) => (old.data_type() == field.data_type()).then(|| Some(old.name().to_owned())),
            None => Some(None),
        };
        Ok(fields.iter().map(name).collect())
    }

    fn read_with_crate(&self, context: &Context, split: DataSplit, fields: Vec<DataField>) -> Result<Stored> {
        let columns = fields.iter().filter(|field| field.id() != VALUE_KIND_FIELD_ID);
        let names = columns.map(|field| Some(field.name().to_owned())).collect();
        let _runtime = context.host.runtime().enter();
        let mut stream =
            self.paimon.new_read_builder().with_read_type(fields).new_read()?.to_arrow(&[split])?;
        let context = context.clone();
        let next =
            move || context.wait("reading the lake", async { Ok(stream.try_next().await?) }).transpose();
        Ok(Stored { batches: Box::new(std::iter::from_fn(next)), names })
    }
}

impl Stored {
    fn into_changes(self, context: &Context, schema: SchemaRef) -> ChangeStream {
        let (Self { batches, names }, context) = (self, context.clone());
        let mut places: Option<Vec<Option<usize>>> = None;
        Box::new(batches.map(move |batch| {
            context.check_cancelled()?;
            let batch = batch?;
            context.counters.add(Counter::LakeRowsRead, batch.num_rows());
            let places = match &mut places {
                Some(places) => places,
                unknown => {
                    let place = |name: &Option<String>| {
                        name.as_ref().map(|name| batch.schema().index_of(name)).transpose()
                    };
                    unknown.insert(names.iter().map(place).collect::<Result<_, _>>()?)
                }
            };
            let stored = places.iter().map(|place| place.map(|place| batch.column(place)));
            Ok(Changes {
                rows: assemble(&schema, stored, batch.num_rows())?,
                retractions: retractions(&batch)?,
            })
        }))
    }
}

fn retractions(batch: &RecordBatch) -> Result<Option<BooleanBuffer>> {
    let Some(kinds) = batch.column_by_name(VALUE_KIND_FIELD_NAME) else { return Ok(None) };
    let kinds = kinds.as_primitive_opt::<Int8Type>().filter(|_| kinds.null_count() == 0);
    let kinds = kinds.ok_or_else(|| error!(Corrupt, "its row kinds are not valid"))?.values();
    Ok(Some(BooleanBuffer::collect_bool(kinds.len(), |row| matches!(kinds[row], UPDATE_BEFORE | DELETE))))
}
