//! `LAKE` and `LAKE_SUPPRESS`: a part of a Paimon table, merged, less the keys that a tail touches.

use std::sync::Arc;

use arrow::datatypes::Field;

use super::environment::Environment;
use super::overflow::Overflow;
use super::overlay::{BaseLayer, sorted_on_disk};
use super::reader::Reader;
use super::selection::Selection;
use super::tail::PendingTail;
use crate::columns::{RowStream, deferred};
use crate::error::{Result, bail};
use crate::merge::{Marked, MarkedStream, Run, RunMerge};
use crate::range::{LakeRef, TailRef, Wanted};
use crate::source::lake::{ReadRequest, SortedFile, SplitReader};
use crate::spill::Contribution;

/// Under it, only a tail's keys are read. `LIMIT 10` over 200,000 changes then takes 17 ms, not 47.
const SMALL_LIMIT: u64 = 10_000;

struct LakeScan {
    scan: Arc<Environment>,
    split: Box<dyn SplitReader>,
    selection: Selection,
    request: ReadRequest,
}

/// `suppress` is the tail and the key columns that the range names.
pub(super) fn open(
    scan: &Arc<Environment>,
    range: &LakeRef,
    suppress: Option<(&TailRef, &[String])>,
    wanted: &Wanted,
    limit: Option<u64>,
) -> Result<Reader> {
    let split = open_split(scan, range)?;
    let needs_keys = suppress.is_some() || split.needs_merge();
    let shape = split.shape();
    let selection = Selection::new(scan, &shape.schema, wanted, if needs_keys { &shape.key } else { &[] })?;
    let schema = selection.output_schema()?;
    let request = ReadRequest {
        context: scan.context.clone(),
        columns: selection.read.clone(),
        views: selection.untouched(),
        filter: selection.filter().cloned(),
    };
    let mut lake = LakeScan { scan: scan.clone(), split, selection: selection.clone(), request };

    let rows: RowStream = match suppress {
        Some((tail, key)) => {
            let mut tail = PendingTail::new(scan, tail, wanted)?;
            lake.check_tail(&tail, key)?;
            // The tail's other columns are read only to share them with its own range, which a small limit never reaches.
            if wanted.condition.is_none() && limit.is_some_and(|rows| rows <= SMALL_LIMIT) {
                tail.read_keys_only()?;
            }
            deferred(move || tail.read(Contribution::KeysOnly, Some(&mut lake), selection))
        }
        None if needs_keys => Box::new(lake.marked()?.map(move |batch| selection.of_marked(batch?))),
        None => Box::new(lake.split.rows(&lake.request)?.map(move |changes| selection.of_changes(changes?))),
    };
    Ok(Reader { schema, rows })
}

fn open_split(scan: &Environment, range: &LakeRef) -> Result<Box<dyn SplitReader>> {
    let Some(planned) = &range.token_for else {
        return scan.paimon.open(&scan.context, range, &range.options, None);
    };
    let table = scan.fluss_tables.get(&scan.context, planned)?;
    let options = table.lake_options(&range.options);
    // A scanner that cannot log in to the catalog may have storage keys of its own.
    let token_name = options.has_catalog_login().then(|| table.lake_name());
    scan.paimon.open(&scan.context, range, &options, token_name)
}

impl BaseLayer for LakeScan {
    fn marked(&mut self) -> Result<MarkedStream> {
        if self.split.needs_merge()
            && let Some(runs) = self.file_runs()?
        {
            return Ok(Box::new(RunMerge::new(runs)));
        }
        Ok(Marked::each(self.split.rows(&self.request)?, &self.selection.key_layout()?))
    }

    fn runs(&mut self) -> Result<Vec<Run>> {
        match self.file_runs()? {
            Some(runs) => Ok(runs),
            None => sorted_on_disk(&self.scan, &self.selection, self.split.rows(&self.request)?),
        }
    }
}

impl LakeScan {
    /// Each file as a sorted run, newest first. `None` if the files are not such runs.
    fn file_runs(&self) -> Result<Option<Vec<Run>>> {
        let layout = self.selection.key_layout()?;
        let Some(files) = self.split.sorted_files(&self.request, &layout)? else { return Ok(None) };
        let overflow = Overflow::new(&self.scan, &self.selection);
        let run = |SortedFile { name, lower_bound, changes }| Run {
            name,
            lower_bound,
            batches: Marked::each(overflow.spill_if_needed(changes), &layout),
        };
        Ok(Some(files.into_iter().map(run).collect()))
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
        if let Some(bucket) = self.split.bucket().filter(|&bucket| bucket != tail.bucket().id) {
            bail!(
                InvalidInput,
                "the split is of bucket {bucket}, but `fluss.union.tail` names {}",
                tail.bucket()
            );
        }
        Ok(())
    }
}
