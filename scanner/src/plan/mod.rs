//! `SELECT` to ranges. Everything in a range is pinned, so later writes do not change its rows.

mod both_ways;
mod buckets;
mod decision;
mod explain;
mod key_list;
mod late;
mod listing;
mod load;
mod options;
mod partition;
mod planner;
mod prune;
mod query;
mod ranges;
mod rules;

use arrow::datatypes::SchemaRef;

pub(crate) use self::both_ways::both_ways;
use self::explain::Explanation;
pub use self::listing::{Column, describe, tables};
pub(crate) use self::load::{Home, Load};
pub use self::options::is_option;
pub(crate) use self::options::{FilterMode, Options};
use self::planner::Planner;
use self::prune::Pruner;
pub(crate) use self::query::Query;
pub use self::ranges::Ranges;
use crate::catalog::Catalog;
use crate::error::{ErrorKind, Result};
use crate::host::Context;
use crate::range::{Properties, Range, TableName};
use crate::scan::{Execution, Host, Job, Limit, Rows};
use crate::sql::Select;

/// The ranges of a statement. Any scanners may read them, in any order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The schema of every range's batches.
    pub schema: SchemaRef,
    /// Each is complete but for secrets, which a scanner takes from its own properties.
    pub ranges: Ranges,
    /// The statement's `LIMIT`. The caller cuts the result to it.
    pub limit: Option<u64>,
    /// Whether the result is one row with the number of rows in the ranges, which have no columns.
    pub is_count: bool,
    /// What will be read and why, for people.
    pub explanation: String,
    /// What reading each of `ranges` takes.
    pub(crate) loads: Vec<Load>,
    pub(crate) table: TableName,
    panic_in: Option<String>,
}

impl Plan {
    /// For each of `ranges`, about how many rows are read for it, before any filter.
    pub fn estimated_rows(&self) -> impl Iterator<Item = u64> {
        self.loads.iter().map(|load| load.rows)
    }

    /// Reads the ranges as one result, with the statement's count and limit, and with the planner's login and keys.
    pub fn execute(self, host: &Host, execution: &Execution) -> Result<Rows> {
        self.into_job().run(host, &host.context()?, execution)
    }

    pub(crate) fn into_job(self) -> Job {
        let sizes = Vec::from_iter(self.estimated_rows().map(|rows| rows.clamp(1, u32::MAX.into())));
        Job {
            range_count: sizes.len(),
            estimated_rows: sizes.iter().sum(),
            ranges: Box::new(self.ranges.0.into_iter().map(Ok).zip(sizes)),
            schema: Some(self.schema),
            limit: self.limit.map_or(Limit::None, Limit::OfStatement),
            panic_in: self.panic_in,
        }
    }
}

/// Plans `sql` on the cluster `uri`, which is `fluss://host:port[,host:port]`.
/// `options` have the names of Doris's catalog properties.
pub fn plan(host: &Host, uri: &str, sql: &str, options: &Properties) -> Result<Plan> {
    let parsed = Options::parse(options)?;
    plan_with(&host.context()?, &*host.catalog(uri, options)?, &parsed, sql)
}

/// The [`Plan::explanation`] of a statement that is not going to be read, so no snapshot is leased.
pub fn explain(host: &Host, uri: &str, sql: &str, options: &Properties) -> Result<String> {
    let parsed = Options { snapshot_lease: None, ..Options::parse(options)? };
    Ok(plan_with(&host.context()?, &*host.catalog(uri, options)?, &parsed, sql)?.explanation)
}

pub(crate) fn plan_with(
    context: &Context,
    catalog: &dyn Catalog,
    options: &Options,
    sql: &str,
) -> Result<Plan> {
    let select = Select::parse(sql)?;
    let name = select.table.clone();
    let planned =
        Query::new(context, catalog, options, select).and_then(|query| plan_query(context, options, query));
    planned.map_err(|error| error.during(format_args!("planning {name}")))
}

fn plan_query(context: &Context, options: &Options, query: Query) -> Result<Plan> {
    let Query { target, view, read, filter, mut key_list, wanted, schema, limit, is_count } = query;
    let table = &target.table;
    let pruner = &Pruner::new(table, filter);
    let planner = Planner { context, options, target: &target, columns: &read, pruner };
    let decision = match planner.decide(view) {
        // A partition may have been dropped, or a snapshot replaced, between two of the planner's questions.
        Err(error) if error.kind() == ErrorKind::Stale => planner.decide(view)?,
        decision => decision?,
    };
    let explanation = Explanation { table, decision: &decision, view, options, wanted: &wanted }.to_string();
    let mut ranges = Ranges::default();
    let mut loads = Vec::new();
    for (kind, load) in decision.ranges.into_iter().filter(|_| limit != Some(0)) {
        context.check_cancelled()?;
        let mut wanted = wanted.clone();
        if let Some((list, (bucket, count))) = key_list.as_mut().zip(pruner.bucket_of(&load)) {
            wanted.condition = Some(list.condition(bucket, count));
        }
        ranges.0.push(Range { kind, wanted, limit: limit.filter(|_| !is_count) });
        loads.push(load);
    }
    let panic_in = options.panic_in.clone();
    Ok(Plan { schema, ranges, limit, is_count, explanation, loads, table: table.name.clone(), panic_in })
}
