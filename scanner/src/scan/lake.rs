//! `LAKE` and `LAKE_SUPPRESS`: a Paimon split, merged, less the keys that a tail touches.

use std::sync::Arc;

use arrow::datatypes::Field;

use super::Reader;
use super::tail::PendingTail;
use crate::columns::{ChangeStream, RowStream, Selection, deferred};
use crate::error::{Result, bail};
use crate::host::{Context, Counter};
use crate::merge::{KeyLayout, Marked, Run, RunMerge, rank_newest_first};
use crate::range::{SplitRef, TailRef};
use crate::source::lake::{DataSplit, LakeTable};

type MarkedStream = Box<dyn Iterator<Item = Result<Marked>> + Send>;

struct SplitScan {
    context: Context,
    table: Arc<LakeTable>,
    split: Arc<DataSplit>,
    selection: Selection,
}

/// `suppress` is the tail and the key columns that the range names.
pub(super) fn open(
    context: &Context,
    range: &SplitRef,
    suppress: Option<(&TailRef, &[String])>,
    columns: Option<&[String]>,
) -> Result<Reader> {
    let (table, split) = LakeTable::open(context, range)?;
    let needs_merge = !table.key.is_empty() && !split.raw_convertible();
    let needs_keys = suppress.is_some() || (needs_merge && table.has_sorted_runs());
    let selection = Selection::new(&table.schema, columns, if needs_keys { &table.key } else { &[] })?;
    let schema = selection.output_schema()?;
    let scan = SplitScan { context: context.clone(), table, split: Arc::new(split), selection };

    let rows = match suppress {
        Some((tail, key)) => {
            let tail = PendingTail::new(context, tail, columns)?;
            scan.check_tail(&tail, key)?;
            scan.suppressed(tail)?
        }
        None if needs_keys => {
            let batches = scan.marked()?;
            Box::new(batches.map(move |batch| batch?.finish(&scan.selection.output)))
        }
        None => {
            let batches = scan.without_own_merge()?;
            Box::new(batches.map(move |changes| Ok(changes?.rows.project(&scan.selection.output)?)))
        }
    };
    Ok(Reader { schema, rows })
}

impl SplitScan {
    fn file(&self, index: usize) -> ChangeStream {
        self.table.read_file(&self.context, &self.split, index, self.selection.read.clone())
    }

    /// Each key once: from files that need no merge, or else from the `paimon` crate's merge.
    fn without_own_merge(&self) -> Result<ChangeStream> {
        let files = self.split.data_files();
        let are_final =
            self.split.raw_convertible() && files.iter().all(|file| file.delete_row_count == Some(0));
        if are_final || self.table.key.is_empty() {
            let files: Vec<_> = (0..files.len()).map(|index| self.file(index)).collect();
            return Ok(Box::new(files.into_iter().flatten()));
        }
        self.table.read_merged(&self.context, &self.split, self.selection.read.clone())
    }

    fn marked(&self) -> Result<MarkedStream> {
        let layout = KeyLayout::new(&self.selection.read, &self.selection.key)?;
        if let Some(runs) = self.sorted_runs(&layout)? {
            return Ok(Box::new(RunMerge::new(layout, runs)));
        }
        Ok(Box::new(self.without_own_merge()?.map(move |changes| Marked::new(changes?, &layout))))
    }

    /// The files newest first, if they need a merge and ours can do it.
    fn sorted_runs(&self, layout: &KeyLayout) -> Result<Option<Vec<Run>>> {
        if self.split.raw_convertible() || !self.table.has_sorted_runs() {
            return Ok(None);
        }
        let files = self.split.data_files();
        let min_keys = layout.encode(&self.table.key_columns(files.iter().map(|file| &file.min_key[..]))?)?;
        let max_keys = layout.encode(&self.table.key_columns(files.iter().map(|file| &file.max_key[..]))?)?;
        let sequences: Vec<_> =
            files.iter().map(|file| file.min_sequence_number..=file.max_sequence_number).collect();
        let run = |index: usize| Run {
            name: format!("the lake file {}", self.split.data_file_path(&files[index])),
            lower_bound: min_keys.row(index),
            changes: self.file(index),
        };
        Ok(rank_newest_first(&sequences, &min_keys, &max_keys)
            .map(|order| order.into_iter().map(run).collect()))
    }

    /// Keys of different columns or types would match nothing, and every changed row would come twice.
    fn check_tail(&self, tail: &PendingTail, key: &[String]) -> Result<()> {
        let fields = |selection: &Selection| -> Vec<Field> {
            selection
                .key
                .iter()
                .map(|&column| selection.read.field(column).clone().with_nullable(false))
                .collect()
        };
        let describe = |fields: Vec<Field>| {
            fields
                .iter()
                .map(|field| format!("{} {}", field.name(), field.data_type()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let (lake, fluss) = (fields(&self.selection), fields(&tail.selection));
        if lake != fluss {
            bail!(
                Stale,
                "the lake's key is ({}), but the Fluss table's is ({})",
                describe(lake),
                describe(fluss)
            );
        }
        if key.len() != tail.table.key.len() || !tail.table.key.iter().all(|name| key.contains(name)) {
            bail!(
                InvalidInput,
                "`fluss.union.pk_names` is ({}), but the key is ({})",
                key.join(", "),
                describe(fluss)
            );
        }
        if self.split.bucket() != tail.bucket().id {
            bail!(
                InvalidInput,
                "the split is of bucket {}, but `fluss.union.tail` names {}",
                self.split.bucket(),
                tail.bucket()
            );
        }
        Ok(())
    }

    fn suppressed(self, tail: PendingTail) -> Result<RowStream> {
        let batches = self.marked()?;
        Ok(deferred(move || {
            let held = tail.replay()?;
            Ok(batches.map(move |batch| {
                let mut batch = batch?;
                self.context.counters.add(Counter::SuppressedRows, held.tail.suppress(&mut batch));
                batch.finish(&self.selection.output)
            }))
        }))
    }
}
