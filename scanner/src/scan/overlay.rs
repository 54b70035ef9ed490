//! Lays a replayed tail over the rows under it.

use std::sync::Arc;

use super::environment::Environment;
use super::selection::Selection;
use super::shared_tails::HeldTail;
use crate::columns::{ChangeStream, RowStream, holding};
use crate::error::Result;
use crate::host::{Context, Counter};
use crate::merge::{Marked, MarkedStream, Run, RunMerge, only_writes};
use crate::spill::{Contribution, Sorted, Sorter, layers};

/// What lies under a tail: a lake's split or a KV snapshot. Only one of its two forms is asked for.
pub(super) trait BaseLayer {
    /// In any order.
    fn marked(&mut self) -> Result<MarkedStream>;

    /// Newest first, for a tail that is on disk and so cannot be searched.
    fn runs(&mut self) -> Result<Vec<Run>>;
}

/// Sorts rows that hold no key twice, on disk.
pub(super) fn sorted_on_disk(
    scan: &Environment,
    selection: &Selection,
    rows: ChangeStream,
) -> Result<Vec<Run>> {
    let mut sorter = Sorter::new(&scan.context, &scan.host.spill, &selection.read, &selection.key)?;
    for changes in rows {
        sorter.push(only_writes(changes?)?)?;
    }
    layers(&scan.context, &sorter.into_runs()?, Contribution::Rows)
}

/// The rows of `base` whose keys the tail does not touch, and what the tail itself contributes.
pub(super) fn overlay(
    context: &Context,
    held: Arc<HeldTail>,
    contribution: Contribution,
    base: Option<&mut dyn BaseLayer>,
    selection: Selection,
) -> Result<RowStream> {
    let tail = match &held.sorted {
        Sorted::InMemory { tail, .. } => tail.clone(),
        Sorted::Spilled(runs) => {
            let mut runs = layers(context, runs, contribution)?;
            if let Some(base) = base {
                runs.extend(base.runs()?);
            }
            let merged =
                RunMerge::new(runs).filter(|batch| batch.as_ref().map_or(true, Marked::has_live_rows));
            return Ok(Box::new(holding(merged.map(move |batch| selection.of_marked(batch?)), held)));
        }
    };
    let own_rows = if contribution == Contribution::Rows { tail.rows().to_vec() } else { Vec::new() };
    let mut own_rows = own_rows.into_iter();
    let mut base = base.map(BaseLayer::marked).transpose()?.into_iter().flatten();
    let context = context.clone();
    let mut next = move || {
        context.check_cancelled()?;
        let Some(mut batch) = base.next().transpose()? else {
            return own_rows.next().map(|rows| selection.of_rows(rows)).transpose();
        };
        let suppressed = tail.suppress(&mut batch, &context.cancellation)?;
        context.counters.add(Counter::SuppressedRows, suppressed);
        selection.of_marked(batch).map(Some)
    };
    Ok(Box::new(holding(std::iter::from_fn(move || next().transpose()), held)))
}
