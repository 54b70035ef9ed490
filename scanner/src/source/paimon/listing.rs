//! A Paimon table's splits, for the planner.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::Schema;
use paimon::DataSplit;
use paimon::spec::{DataFileMeta, DataType};

use super::table::PaimonTable;
use super::values::{partition_value, row_values};
use super::{options, prune, snapshots};
use crate::error::{ErrorKind, Result};
use crate::filter::Filter;
use crate::host::Context;
use crate::range::{LakePart, LakeRef, StorageOptions, TableRef};
use crate::source::lake::{Fidelity, Lake, LakeShape, Listing, Origin, Split};

pub(super) struct PaimonLake {
    pub(super) table: PaimonTable,
    pub(super) options: StorageOptions,
    /// As in each of its ranges.
    pub(super) token_for: Option<Box<TableRef>>,
}

impl Lake for PaimonLake {
    fn shape(&self) -> &LakeShape {
        &self.table.shape
    }

    fn list(
        &self,
        context: &Context,
        id: Option<i64>,
        filter: Option<&Arc<Filter>>,
        is_wanted: &dyn Fn(&Split) -> bool,
    ) -> Result<Listing> {
        let table = &self.table;
        let listed = context
            .retry(format_args!("listing the files of {}", table.shape.path), || read_snapshot(table, id));
        // The snapshot names its manifests, so one that is missing has expired.
        let (stored, origin) = listed.map_err(|error| match error.kind() {
            ErrorKind::NotFound => error.with_kind(ErrorKind::Stale),
            _ => error,
        })?;
        let mut splits = Vec::new();
        for stored in &stored {
            context.check_cancelled()?;
            let mut split = describe(table, stored)?;
            if is_wanted(&split) && filter.is_none_or(|filter| prune::split_may_match(table, stored, filter))
            {
                split.range = Some(LakeRef {
                    table_path: Some(table.shape.path.clone()),
                    schema_id: Some(table.schema_id()),
                    part: LakePart::Split(stored.serialize()?),
                    options: self.options.clone(),
                    has_strict_times: false,
                    token_for: self.token_for.clone(),
                });
            }
            splits.push(split);
        }
        Ok(Listing { splits, origin })
    }

    fn fidelity(&self, context: &Context, columns: &Schema, splits: &[Split]) -> Result<Fidelity> {
        options::fidelity(&self.table, context, columns, splits)
    }
}

fn describe(table: &PaimonTable, split: &DataSplit) -> Result<Split> {
    let files = split.data_files();
    let partition = row_values(table, split.partition(), &table.shape.partition_keys)?;
    Ok(Split {
        partition: partition.iter().map(|datum| partition_value(datum.as_ref()?)).collect(),
        bucket: split.bucket(),
        bucket_count: split.total_buckets(),
        folder: split.bucket_path().to_owned(),
        rows: split.row_count().max(0) as u64,
        records: files.iter().map(|file| file.max_sequence_number + 1).max().unwrap_or(0),
        // The table's format may have changed since a file was written.
        has_orc_files: files.iter().any(|file| file.file_name.ends_with(".orc")),
        range: None,
    })
}

async fn read_snapshot(table: &PaimonTable, id: Option<i64>) -> Result<(Vec<DataSplit>, Option<Origin>)> {
    let snapshot = match id {
        Some(id) => Some(snapshots::read(table, id).await?),
        None => table.paimon.snapshot_manager().get_latest_snapshot().await?,
    };
    let Some(snapshot) = snapshot else { return Ok((Vec::new(), None)) };
    let pinned = table.paimon.copy_with_pinned_snapshot(&snapshot);
    let mut splits = pinned.new_read_builder().new_scan().plan().await?.into_splits();
    let is_instant = |name: &String| {
        table
            .paimon_field(name)
            .is_ok_and(|field| matches!(field.data_type(), DataType::LocalZonedTimestamp(_)))
    };
    if table.shape.partition_keys.iter().any(is_instant) {
        splits = with_listed_paths(table, &splits).await?;
    }
    Ok((splits, snapshots::origin(table, &snapshot).await?))
}

/// A partition's folder spells an instant in the writer's zone, and the crate would spell it in ours.
/// File names are unique in a table, so the files are looked for instead.
async fn with_listed_paths(table: &PaimonTable, splits: &[DataSplit]) -> Result<Vec<DataSplit>> {
    let listed = table.paimon.file_io().list_status_recursive(&table.shape.path).await?;
    let paths: HashMap<&str, &String> =
        listed.iter().filter_map(|file| Some((file.path.rsplit_once('/')?.1, &file.path))).collect();
    let located = |file: &DataFileMeta| DataFileMeta {
        external_path: file.external_path.as_ref().or(paths.get(&*file.file_name).copied()).cloned(),
        ..file.clone()
    };
    let rebuilt = |split: &DataSplit| {
        let mut builder = DataSplit::builder()
            .with_snapshot(split.snapshot_id())
            .with_partition(split.partition().clone())
            .with_bucket(split.bucket())
            .with_total_buckets(split.total_buckets())
            .with_bucket_path(split.bucket_path().to_owned())
            .with_raw_convertible(split.raw_convertible())
            .with_data_files(split.data_files().iter().map(located).collect());
        if let Some(deletions) = split.data_deletion_files() {
            builder = builder.with_data_deletion_files(deletions.to_vec());
        }
        Ok(builder.build()?)
    };
    splits.iter().map(rebuilt).collect()
}
