//! Plans each bucket of a primary-key table twice, up to the same offset.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::load::Home;
use super::options::{Mode, Options};
use super::planner::Planner;
use super::prune::Pruner;
use super::query::Query;
use crate::catalog::Catalog;
use crate::error::{Result, bail};
use crate::host::Context;
use crate::range::{EARLIEST, RangeKind, Span, TableName, TailRef};
use crate::source::fluss::FlussTable;
use crate::sql::{Select, View};

pub(crate) struct BothWays {
    pub(crate) table: Arc<FlussTable>,
    /// For each bucket that Fluss has: its lake and tail, and its KV snapshot and log.
    pub(crate) buckets: Vec<[Vec<RangeKind>; 2]>,
}

pub(crate) fn both_ways(
    context: &Context,
    catalog: &dyn Catalog,
    mut options: Options,
    name: TableName,
) -> Result<BothWays> {
    let Query { target, read, .. } = Query::new(context, catalog, &options, Select::all(name, View::Table))?;
    let table = target.table.clone();
    if table.key.is_empty() || !table.has_lake() {
        bail!(InvalidInput, "only a table with a primary key and a lake can be read in two ways");
    }
    options.takes_lake_as_is = true;
    let pruner = &Pruner::new(&table, None);
    let mut decide = |mode| {
        options.mode = mode;
        Planner { context, options: &options, target: &target, columns: &read, pruner }.decide(View::Table)
    };
    // The snapshots come first, so that none lies past the offsets of the second plan.
    let mut snapshots: BTreeMap<_, _> =
        decide(Mode::Disabled)?.ranges.into_iter().map(|(kind, load)| (load.home, kind)).collect();
    let union = decide(Mode::Required)?;
    let mut unions = BTreeMap::<Home, Vec<RangeKind>>::new();
    for (kind, load) in union.ranges {
        unions.entry(load.home).or_default().push(kind);
    }

    let both = |Span { bucket, stop, .. }: Span| {
        let (snapshot_id, start) = match snapshots.remove(&bucket.into()) {
            Some(RangeKind::PkFull { snapshot_id, log }) => (snapshot_id, log.span.start),
            _ => (None, EARLIEST),
        };
        let log =
            TailRef { table: target.pinned.clone(), span: Span { bucket, start, stop }, max_records: None };
        [unions.remove(&Home::from(bucket)).unwrap_or_default(), vec![RangeKind::PkFull { snapshot_id, log }]]
    };
    Ok(BothWays { buckets: union.logs.into_iter().filter(|log| log.stop > 0).map(both).collect(), table })
}
