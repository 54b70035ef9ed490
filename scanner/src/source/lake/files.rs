//! The rows of a lake: file by file and unmerged, or a split merged by the `paimon` crate.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType as ArrowType, Int8Type, Schema, SchemaRef};
use futures::TryStreamExt;
use paimon::DataSplit;
use paimon::spec::{BinaryRow, DataField, DataFileMeta, DataType, TinyIntType};
use paimon::spec::{VALUE_KIND_FIELD_ID, VALUE_KIND_FIELD_NAME};

use super::deletions::DeletionVector;
use super::options::{check_orc_instants, has_orc_files};
use super::prune::Pruning;
use super::remote_pages::End;
use super::table::at_schema;
use super::{LakeTable, Slice, WantedColumns, orc, parquet};
use crate::columns::{ChangeStream, Changes, RowStream, assemble, deferred, holding, names, types};
use crate::error::{Error, Result, bail, error};
use crate::host::{Context, Counter};
use crate::range::{Deletions, FileSlice};

/// Paimon's default.
const ROW_GROUP_BYTES: usize = 128 << 20;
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
    /// The split's rows after the crate's own merge.
    pub(crate) fn read_merged(
        &self,
        context: &Context,
        split: &DataSplit,
        schema: SchemaRef,
    ) -> Result<ChangeStream> {
        context.counters.add(Counter::LakeFiles, split.data_files().len());
        if has_orc_files(split) {
            check_orc_instants(&self.paimon, &schema)?;
        }
        let names = names(&schema);
        let fields = names.iter().map(|name| self.paimon_field(name).cloned()).collect::<Result<_>>()?;
        let batches = read_with_crate(context, &self.paimon, split.clone(), fields)?;
        Ok(Stored { batches, names: names.into_iter().map(Some).collect(), positions: VecDeque::new() }
            .into_changes(context, schema, None))
    }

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
    ) -> ChangeStream {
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
            let stored = self.stored_file(context, &file.slice.path).ok();
            file.end = stored.map(|stored| End::request(context, stored, meta.file_size as u64));
        }
        let (table, context, name) = (self.clone(), context.clone(), file.name());
        let changes = deferred(move || {
            context.counters.add(Counter::LakeFiles, 1);
            let deletions = file
                .slice
                .deletions
                .as_ref()
                .map(|place| table.read_deletions(&context, place))
                .transpose()?;
            Ok(table
                .open_file(&context, file, &schema, &views, pruning.as_ref())?
                .into_changes(&context, schema, deletions))
        });
        Box::new(changes.map(move |changes| changes.map_err(|error| error.during(&name))))
    }

    fn read_deletions(&self, context: &Context, place: &Deletions) -> Result<DeletionVector> {
        let (file, memory) =
            (self.stored_file(context, &place.path)?, context.reserve(2 * place.length as usize)?);
        context
            .run(DeletionVector::read(&file, place, memory))
            .map_err(|error: Error| error.during(format_args!("its deletion file {}", place.path)))
    }

    fn open_file(
        &self,
        context: &Context,
        mut file: DataFile,
        schema: &SchemaRef,
        views: &[usize],
        pruning: Option<&Pruning>,
    ) -> Result<Stored> {
        let stored = self.stored_file(context, &file.slice.path)?;
        let size = match &file.meta {
            Some(meta) => meta.file_size as u64,
            None => context.run(stored.size())?,
        };
        let (written, columns) = self.as_written(context, file.slice.schema_id, schema)?;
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
                orc::read(context, &stored, size, &file.bytes(), &wanted)?
            }
            (_, None) => bail!(Unsupported, "only Parquet and ORC files can be read in slices"),
            (_, Some(meta)) => {
                let kind = || {
                    DataField::new(
                        VALUE_KIND_FIELD_ID,
                        VALUE_KIND_FIELD_NAME.into(),
                        DataType::TinyInt(TinyIntType::new()),
                    )
                };
                let fields = columns.into_iter().flatten().chain(reads_kinds.then(kind)).collect();
                let batches =
                    read_with_crate(context, &written, unmerged_split(&file.slice.path, meta)?, fields)?;
                Slice {
                    batches,
                    positions: VecDeque::from_iter(Some(0..u64::MAX)),
                    file_rows: meta.row_count as u64,
                }
            }
        };
        if let Some(meta) = file.meta.as_ref().filter(|meta| meta.row_count as u64 != slice.file_rows) {
            bail!(Corrupt, "it has {} rows, but its manifest says {}", slice.file_rows, meta.row_count);
        }
        Ok(Stored { batches: slice.batches, names, positions: slice.positions })
    }

    /// The table in the schema `id`, and the field there of each of `columns`, unless it was added later.
    /// A file is read in its own schema, because the crate loses the row kinds when it maps to another.
    fn as_written(
        &self,
        context: &Context,
        id: i64,
        columns: &SchemaRef,
    ) -> Result<(Cow<'_, paimon::Table>, Vec<Option<DataField>>)> {
        let written = if id == self.schema_id() {
            Cow::Borrowed(&self.paimon)
        } else {
            Cow::Owned(context.retry(format_args!("reading schema {id}"), || {
                at_schema(self.paimon.file_io(), self.path(), Some(id))
            })?)
        };
        let stored = |column: &arrow::datatypes::FieldRef| {
            let field = self.paimon_field(column.name())?;
            let old = written.schema().fields().iter().find(|old| old.id() == field.id());
            if column.data_type().is_nested() && old.is_some_and(|old| old.data_type() != field.data_type()) {
                bail!(Unsupported, "the nested column `{}` has changed since schema {id}", field.name());
            }
            Ok(old.cloned())
        };
        let fields = columns.fields().iter().map(stored).collect::<Result<_>>()?;
        Ok((written, fields))
    }
}

fn read_with_crate(
    context: &Context,
    table: &paimon::Table,
    split: DataSplit,
    fields: Vec<DataField>,
) -> Result<RowStream> {
    // The crate holds a row group of each file, and decodes each.
    let sizes = split.data_files().iter().map(|file| (file.file_size.max(0) as usize).min(ROW_GROUP_BYTES));
    let memory =
        context.reserve(sizes.map(|size| size + context.host.budget().batch_bytes().min(4 * size)).sum())?;
    let _runtime = context.host.runtime().enter();
    let mut stream = table.new_read_builder().with_read_type(fields).new_read()?.to_arrow(&[split])?;
    let context = context.clone();
    let next = move || context.wait("reading the lake", async { Ok(stream.try_next().await?) }).transpose();
    Ok(Box::new(holding(std::iter::from_fn(next), memory)))
}

/// One file as a streaming split, which the crate never merges.
fn unmerged_split(path: &str, meta: &DataFileMeta) -> Result<DataSplit> {
    let file = DataFileMeta { external_path: Some(path.to_owned()), ..meta.clone() };
    let split = DataSplit::builder()
        .with_snapshot(1)
        .with_partition(BinaryRow::new(0))
        .with_bucket(0)
        .with_total_buckets(1);
    Ok(split.with_bucket_path(path.to_owned()).with_data_files(vec![file]).with_streaming(true).build()?)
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
            memory.need(batch.get_array_memory_size())?;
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
