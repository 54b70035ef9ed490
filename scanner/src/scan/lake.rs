//! `LAKE` and `LAKE_SUPPRESS`: a part of a Paimon table, merged, less the keys that a tail touches.

use std::sync::Arc;

use arrow::datatypes::Field;

use super::Reader;
use super::overflow::Overflow;
use super::selection::Selection;
use super::tail::{Below, PendingTail, sorted_on_disk};
use crate::columns::{ChangeStream, RowStream, deferred};
use crate::error::{Result, bail};
use crate::host::Context;
use crate::merge::{Marked, MarkedStream, Run, RunMerge, hides_no_row, only_writes, rank_newest_first};
use crate::range::{LakeRef, TailRef, Wanted};
use crate::source::fluss::Table;
use crate::source::lake::{DataFile, DataSplit, LakeTable, Part, TimeCheck};

const SMALL_LIMIT: u64 = 10_000;

struct LakeScan {
    context: Context,
    table: Arc<LakeTable>,
    part: Part,
    selection: Selection,
    times: TimeCheck,
}

/// `suppress` is the tail and the key columns that the range names.
pub(super) fn open(
    context: &Context,
    range: &LakeRef,
    suppress: Option<(&TailRef, &[String])>,
    wanted: &Wanted,
    limit: Option<u64>,
) -> Result<Reader> {
    let (table, part) = open_table(context, range)?;
    let needs_keys =
        suppress.is_some() || (split_to_merge(&table, &part).is_some() && table.has_sorted_runs());
    let selection =
        Selection::new(context, &table.schema, wanted, if needs_keys { &table.key } else { &[] })?;
    let (schema, output) = (selection.output_schema()?, selection.clone());
    let times = if range.has_strict_times { TimeCheck::Strict } else { TimeCheck::AsPaimon };
    let mut scan = LakeScan { context: context.clone(), table, part, selection, times };

    let rows: RowStream = match suppress {
        Some((tail, key)) => {
            let mut tail = PendingTail::new(context, tail, wanted)?;
            scan.check_tail(&tail, key)?;
            // The tail's other columns are read only to share them with its own range, which a small limit never reaches.
            if wanted.condition.is_none() && limit.is_some_and(|rows| rows <= SMALL_LIMIT) {
                tail.read_keys_only()?;
            }
            deferred(move || tail.read(Some(&mut scan), false))
        }
        None if needs_keys => Box::new(scan.marked()?.map(move |batch| output.of_marked(batch?))),
        None => Box::new(scan.without_own_merge()?.map(move |changes| output.of_changes(changes?))),
    };
    Ok(Reader { schema, rows })
}

fn open_table(context: &Context, range: &LakeRef) -> Result<(Arc<LakeTable>, Part)> {
    let Some(planned) = &range.token_for else {
        return LakeTable::open(context, range, &range.options, None);
    };
    let table = Table::open_once(context, planned)?;
    let options = table.lake_options(&range.options);
    // A scanner that cannot log in to the catalog may have storage keys of its own.
    let token_name = options.has_catalog_login().then(|| table.lake_name());
    LakeTable::open(context, range, &options, token_name)
}

/// The split, if several of its files may hold a key.
fn split_to_merge<'a>(table: &LakeTable, part: &'a Part) -> Option<&'a DataSplit> {
    match part {
        Part::Split(split) if !table.key.is_empty() && !split.raw_convertible() => Some(split),
        _ => None,
    }
}

impl Below for LakeScan {
    fn selection(&self) -> &Selection {
        &self.selection
    }

    fn marked(&mut self) -> Result<MarkedStream> {
        Ok(match self.sorted_runs(split_to_merge(&self.table, &self.part))? {
            Some(runs) => Box::new(RunMerge::new(runs)),
            None => Marked::each(self.without_own_merge()?, &self.selection.key_layout()?),
        })
    }

    fn runs(&mut self) -> Result<Vec<Run>> {
        let split = if let Part::Split(split) = &self.part { Some(split) } else { None };
        let sorted = self.sorted_runs(split)?;
        sorted.map_or_else(|| sorted_on_disk(&self.context, &self.selection, self.without_own_merge()?), Ok)
    }
}

impl LakeScan {
    /// A file that `hides_rows` of older ones must give every version of a key that may pass the filter.
    fn read(&self, file: DataFile, hides_rows: bool) -> ChangeStream {
        let pruning = self.selection.filter().cloned().map(|filter| self.table.pruning(filter, hides_rows));
        let changes = self.table.read_file(
            &self.context,
            file,
            self.selection.read.clone(),
            self.selection.untouched(),
            pruning,
            self.times,
        );
        if self.table.ignores_deletes() {
            Box::new(changes.map(|changes| only_writes(changes?)))
        } else {
            changes
        }
    }

    /// No key twice: from files that need no merge, or else from the `paimon` crate's merge.
    fn without_own_merge(&self) -> Result<ChangeStream> {
        Ok(match (&self.part, split_to_merge(&self.table, &self.part)) {
            (_, Some(split)) => self.table.read_merged(&self.context, split, self.selection.read.clone())?,
            (Part::Slice(slice), _) => self.read(DataFile::of_slice(slice.clone()), false),
            (Part::Split(split), _) => {
                let files = (0..split.data_files().len())
                    .map(|index| self.read(DataFile::of_split(split, index), false));
                Box::new(files.collect::<Vec<_>>().into_iter().flatten())
            }
        })
    }

    /// The files newest first, if ours is the merge for them.
    fn sorted_runs(&self, split: Option<&DataSplit>) -> Result<Option<Vec<Run>>> {
        let Some(split) = split.filter(|_| self.table.has_sorted_runs()) else { return Ok(None) };
        let (layout, overflow) =
            (self.selection.key_layout()?, Overflow::new(&self.context, &self.selection));
        let files = split.data_files();
        let min_keys = layout.encode(&self.table.key_columns(files.iter().map(|file| &file.min_key[..]))?)?;
        let max_keys = layout.encode(&self.table.key_columns(files.iter().map(|file| &file.max_key[..]))?)?;
        let sequences: Vec<_> =
            files.iter().map(|file| file.min_sequence_number..=file.max_sequence_number).collect();
        let run = |files: &[usize]| {
            let file = DataFile::of_split(split, files[0]);
            let hides_rows = self.selection.filter().is_some() && !hides_no_row(files, &min_keys, &max_keys);
            let (name, changes) = (file.name(), overflow.relieve(self.read(file, hides_rows)));
            Run { name, lower_bound: min_keys.row(files[0]), batches: Marked::each(changes, &layout) }
        };
        let order = rank_newest_first(&sequences, &min_keys, &max_keys);
        Ok(order.map(|order| (0..order.len()).map(|rank| run(&order[rank..])).collect()))
    }

    /// Keys of different columns or types would match nothing, and every changed row would come twice.
    fn check_tail(&self, tail: &PendingTail, key: &[String]) -> Result<()> {
        let fields = |selection: &Selection, columns: &[usize]| -> Vec<Field> {
            columns.iter().map(|&column| selection.read.field(column).clone().with_nullable(true)).collect()
        };
        let describe = |fields: &[Field]| {
            fields
                .iter()
                .map(|field| format!("{} {}", field.name(), field.data_type()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let (lake, fluss) = (&self.selection, &tail.selection);
        for (what, lake, fluss) in [
            ("key is", fields(lake, &lake.key), fields(fluss, &fluss.key)),
            ("columns are", fields(lake, &lake.output), fields(fluss, &fluss.output)),
        ] {
            if lake != fluss {
                bail!(
                    Stale,
                    "the lake's {what} ({}), but the Fluss table's {what} ({})",
                    describe(&lake),
                    describe(&fluss)
                );
            }
        }
        if key.len() != tail.table.key.len() || !tail.table.key.iter().all(|name| key.contains(name)) {
            bail!(
                InvalidInput,
                "`fluss.union.pk_names` is ({}), but the key is ({})",
                key.join(", "),
                tail.table.key.join(", ")
            );
        }
        match &self.part {
            Part::Split(split) if split.bucket() != tail.bucket().id => {
                bail!(
                    InvalidInput,
                    "the split is of bucket {}, but `fluss.union.tail` names {}",
                    split.bucket(),
                    tail.bucket()
                )
            }
            _ => Ok(()),
        }
    }
}
