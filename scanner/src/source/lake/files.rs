//! The rows of one data file, unmerged.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType as ArrowType, Field, Int8Type, Schema, SchemaRef};
use paimon::DataSplit;
use paimon::spec::{DataFileMeta, VALUE_KIND_FIELD_NAME};

use super::deletions::DeletionVector;
use super::evolution::Written;
use super::options::check_orc_instants;
use super::prune::Pruning;
use super::remote_pages::End;
use super::stack::StackNeed;
use super::{LakeTable, TimeCheck, WantedColumns, avro, orc, parquet};
use crate::columns::{ChangeStream, Changes, RowStream, assemble, deferred, expanded_bytes, types};
use crate::error::{Error, Result, bail, error};
use crate::host::{Context, Counter};
use crate::range::{Deletions, FileSlice};
use crate::source::storage::wait_for_storage;

const UPDATE_BEFORE: i8 = 1;
const DELETE: i8 = 3;

/// A data file, or a slice of one.
pub(crate) struct DataFile {
    slice: FileSlice,
    /// What the manifest says, for a file of a split.
    meta: Option<DataFileMeta>,
    end: Option<End>,
}

/// Batches as they are stored, with the name there of each wanted column that they have.
struct Stored {
    batches: RowStream,
    names: Vec<Option<String>>,
    /// The positions in the file of the rows to come.
    positions: VecDeque<Range<u64>>,
}

impl DataFile {
    pub(crate) fn of_slice(slice: FileSlice) -> Self {
        Self { slice, meta: None, end: None }
    }

    pub(crate) fn of_split(split: &DataSplit, index: usize) -> Self {
        let meta = &split.data_files()[index];
        let deletions = split.deletion_file_for_data_file_index(index).map(|file| Deletions {
            path: file.path().to_owned(),
            offset: file.offset() as u64,
            length: file.length() as u32,
        });
        let slice = FileSlice {
            path: split.data_file_path(meta),
            start: 0,
            length: None,
            schema_id: meta.schema_id,
            deletions,
        };
        Self { slice, meta: Some(meta.clone()), end: None }
    }

    pub(crate) fn name(&self) -> String {
        format!("the lake file {}", self.slice.path)
    }

    fn bytes(&self) -> Range<u64> {
        self.slice.start..self.slice.length.map_or(u64::MAX, |length| self.slice.start.saturating_add(length))
    }
}

impl LakeTable {
    /// The file's rows in its own order, with those in its deletion vector as retractions.
    /// It is opened when its first rows are asked for. The string and binary columns at the positions
    /// `views` may come as views into the file's pages, so that the merge copies only what it keeps.
    pub(crate) fn read_file(
        self: &Arc<Self>,
        context: &Context,
        mut file: DataFile,
        schema: SchemaRef,
        views: Vec<usize>,
        pruning: Option<Pruning>,
        times: TimeCheck,
    ) -> ChangeStream {
        if let Err(cancelled) = context.check_cancelled() {
            return Box::new(std::iter::once(Err(cancelled)));
        }
        if file
            .meta
            .as_ref()
            .zip(pruning.as_ref())
            .is_some_and(|(meta, pruning)| !self.file_may_pass(meta, pruning))
        {
            context.counters.add(Counter::LakeFilesSkipped, 1);
            return Box::new(std::iter::empty());
        }
        // Files are opened one after another, and would each wait for their footer.
        if let Some(meta) = file.meta.as_ref().filter(|meta| meta.file_name.ends_with(".parquet")) {
            file.end =
                Some(End::request(context, self.storage.file(&file.slice.path), meta.file_size as u64));
        }
        let (table, context, name) = (self.clone(), context.clone(), file.name());
        let stack = StackNeed::of(self.schema.fields());
        let mut changes = deferred(move || {
            context.counters.add(Counter::LakeFiles, 1);
            let deletions = file
                .slice
                .deletions
                .as_ref()
                .map(|place| table.read_deletions(&context, place))
                .transpose()?;
            Ok(table
                .open_file(&context, file, &schema, &views, pruning.as_ref(), times)?
                .into_changes(&context, schema, deletions))
        });
        let mut next = move || stack.check().and_then(|()| changes.next().transpose());
        Box::new(std::iter::from_fn(move || next().map_err(|error| error.during(&name)).transpose()))
    }

    fn read_deletions(&self, context: &Context, place: &Deletions) -> Result<DeletionVector> {
        let memory = context.reserve(2 * place.length as usize)?;
        wait_for_storage(context, DeletionVector::read(&self.storage.file(&place.path), place, memory))
            .map_err(|error: Error| error.during(format_args!("its deletion file {}", place.path)))
    }

    fn open_file(
        &self,
        context: &Context,
        mut file: DataFile,
        schema: &SchemaRef,
        views: &[usize],
        pruning: Option<&Pruning>,
        times: TimeCheck,
    ) -> Result<Stored> {
        let stored = self.storage.file(&file.slice.path);
        let size = match &file.meta {
            Some(meta) => meta.file_size as u64,
            None => wait_for_storage(context, stored.size())?,
        };
        let Written { schema: written, fields: columns } =
            self.as_written(context, file.slice.schema_id, schema)?;
        let names: Vec<_> =
            columns.iter().map(|field| field.as_ref().map(|field| field.name().to_owned())).collect();
        let has_deletes = file.meta.as_ref().is_none_or(|meta| meta.delete_row_count != Some(0));
        let reads_kinds = !self.key.is_empty() && has_deletes;

        let named = names.iter().zip(schema.fields());
        let mut wanted: WantedColumns<'_> =
            named.filter_map(|(name, field)| Some((name.as_deref()?, field.data_type()))).collect();
        wanted.extend(reads_kinds.then_some((VALUE_KIND_FIELD_NAME, &ArrowType::Int8)));
        let slice = match (file.slice.path.rsplit('.').next(), &file.meta) {
            (Some("parquet"), _) => {
                for (name, field) in views.iter().map(|&column| (&names[column], schema.field(column))) {
                    wanted.extend(name.as_deref().zip(types::view_of(field.data_type())));
                }
                let named = schema.fields().iter().zip(&names);
                let stored_names = named
                    .filter_map(|(field, name)| Some((field.name().as_str(), name.as_deref()?)))
                    .collect();
                let end = file.end.take().unwrap_or_else(|| End::request(context, stored.clone(), size));
                let parquet = parquet::ParquetFile::open(context, &stored, end, pruning.is_some())?;
                parquet.read(
                    context,
                    &file.bytes(),
                    &wanted,
                    pruning.map(|pruning| (pruning, &stored_names)),
                )?
            }
            (Some("orc"), _) => {
                check_orc_instants(&written, schema)?;
                orc::read(context, &stored, size, &file.bytes(), &wanted, times)?
            }
            (_, None) => bail!(Unsupported, "only Parquet and ORC files can be read in slices"),
            (Some("avro"), Some(meta)) => {
                // Avro has fewer types than Paimon, so the schema that it was written in says what they mean.
                let fields = columns.iter().flatten().map(super::types::field);
                let kind = reads_kinds.then(|| Ok(Field::new(VALUE_KIND_FIELD_NAME, ArrowType::Int8, true)));
                let columns = Schema::new(fields.chain(kind).collect::<Result<Vec<_>>>()?);
                avro::read(context, stored, size, columns, meta.row_count as u64)?
            }
            _ => bail!(Unsupported, "it is not a Parquet, ORC or Avro file"),
        };
        if let Some(meta) = file.meta.as_ref().filter(|meta| meta.row_count as u64 != slice.file_rows) {
            bail!(Corrupt, "it has {} rows, but its manifest says {}", slice.file_rows, meta.row_count);
        }
        Ok(Stored { batches: slice.batches, names, positions: slice.positions })
    }
}

impl Stored {
    fn into_changes(
        self,
        context: &Context,
        mut schema: SchemaRef,
        deletions: Option<DeletionVector>,
    ) -> ChangeStream {
        let (Self { batches, names, mut positions }, context) = (self, context.clone());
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
