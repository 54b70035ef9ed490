//! The rows of one data file, unmerged.

use std::ops::Range;
use std::sync::Arc;

use ::parquet::file::metadata::PageIndexPolicy;
use arrow::datatypes::{DataType as ArrowType, Field, Schema, SchemaRef};
use paimon::DataSplit;
use paimon::spec::{DataFileMeta, VALUE_KIND_FIELD_NAME};

use super::evolution;
use super::evolution::Written;
use super::options::check_orc_instants;
use super::prune;
use super::stored::Stored;
use super::table::PaimonTable;
use crate::columns::{ChangeStream, deferred, types};
use crate::error::{Error, Result, bail};
use crate::files::orc::TimeCheck;
use crate::files::parquet::{End, ParquetFile};
use crate::files::{DeletionVector, Pruning, StackNeed, WantedColumns, avro, decoding, orc, parquet};
use crate::host::{Context, Counter};
use crate::range::{Deletions, FileSlice};
use crate::storage::{StoredFile, wait_for_storage};

/// A data file, or a slice of one.
pub(super) struct DataFile {
    slice: FileSlice,
    /// What the manifest says, for a file of a split.
    meta: Option<DataFileMeta>,
    end: Option<End>,
}

impl DataFile {
    pub(super) fn of_slice(slice: FileSlice) -> Self {
        Self { slice, meta: None, end: None }
    }

    pub(super) fn of_split(split: &DataSplit, index: usize) -> Self {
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

    pub(super) fn name(&self) -> String {
        format!("the lake file {}", self.slice.path)
    }

    fn bytes(&self) -> Range<u64> {
        self.slice.start..self.slice.length.map_or(u64::MAX, |length| self.slice.start.saturating_add(length))
    }
}

/// The file's rows in its own order, with those in its deletion vector as retractions.
/// It is opened when its first rows are asked for. The string and binary columns at the positions
/// `views` may come as views into the file's pages, so that the merge copies only what it keeps.
pub(super) fn read_file(
    table: &Arc<PaimonTable>,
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
        .is_some_and(|(meta, pruning)| !prune::file_may_match(table, meta, pruning))
    {
        context.counters.add(Counter::LakeFilesSkipped, 1);
        return Box::new(std::iter::empty());
    }
    // Files are opened one after another, and would each wait for their footer.
    if let Some(meta) = file.meta.as_ref().filter(|meta| meta.file_name.ends_with(".parquet")) {
        file.end = Some(End::request(
            context,
            StoredFile::new(&table.storage, &file.slice.path),
            meta.file_size as u64,
        ));
    }
    let name = file.name();
    let table = table.clone();
    let context = context.clone();
    let stack = StackNeed::of(table.shape.schema.fields());
    let mut changes = deferred(move || {
        context.counters.add(Counter::LakeFiles, 1);
        let deletions =
            file.slice.deletions.as_ref().map(|place| read_deletions(&table, &context, place)).transpose()?;
        Ok(open_file(&table, &context, file, &schema, &views, pruning.as_ref(), times)?
            .into_changes(&context, schema, deletions))
    });
    let mut next = move || stack.check().and_then(|()| decoding(|| changes.next().transpose()));
    Box::new(std::iter::from_fn(move || next().map_err(|error| error.during(&name)).transpose()))
}

fn read_deletions(table: &PaimonTable, context: &Context, place: &Deletions) -> Result<DeletionVector> {
    let memory = context.reserve(2 * place.length as usize)?;
    wait_for_storage(
        context,
        DeletionVector::read(&StoredFile::new(&table.storage, &place.path), place, memory),
    )
    .map_err(|error: Error| error.during(format_args!("its deletion file {}", place.path)))
}

fn open_file(
    table: &PaimonTable,
    context: &Context,
    mut file: DataFile,
    schema: &SchemaRef,
    views: &[usize],
    pruning: Option<&Pruning>,
    times: TimeCheck,
) -> Result<Stored> {
    let stored = StoredFile::new(&table.storage, &file.slice.path);
    let size = match &file.meta {
        Some(meta) => meta.file_size as u64,
        None => wait_for_storage(context, stored.size())?,
    };
    let Written { schema: written, fields: columns } =
        evolution::as_written(table, context, file.slice.schema_id, schema)?;
    let names: Vec<_> =
        columns.iter().map(|field| field.as_ref().map(|field| field.name().to_owned())).collect();
    let has_deletes = file.meta.as_ref().is_none_or(|meta| meta.delete_row_count != Some(0));
    let reads_kinds = !table.shape.key.is_empty() && has_deletes;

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
            let stored_names =
                named.filter_map(|(field, name)| Some((field.name().as_str(), name.as_deref()?))).collect();
            let end = file.end.take().unwrap_or_else(|| End::request(context, stored.clone(), size));
            let page_index =
                if pruning.is_some() { PageIndexPolicy::Optional } else { PageIndexPolicy::Skip };
            parquet::read(
                ParquetFile::open(context, &stored, end, page_index)?,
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
    Ok(Stored { slice, names })
}
