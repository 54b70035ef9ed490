//! `SELECT` to ranges. Everything in a range is pinned, so later writes do not change its rows.

mod both_ways;
mod buckets;
mod catalog;
mod explain;
mod key_list;
mod lake;
mod late;
mod load;
mod options;
mod partition;
mod prune;
mod query;
mod ranges;
mod shared;
mod trust;
mod union;
mod untiered;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;

pub(crate) use self::both_ways::both_ways;
pub use self::catalog::{Column, describe, tables};
use self::explain::Explanation;
pub(crate) use self::load::{Home, Load};
pub use self::options::is_option;
pub(crate) use self::options::{FilterMode, Options};
use self::prune::Pruner;
pub(crate) use self::query::Query;
use self::ranges::Planner;
pub use self::shared::Ranges;
pub(crate) use self::shared::SharedRange;
use crate::error::{ErrorKind, Result};
use crate::host::{Context, Host};
use crate::range::{Properties, Range, TableName};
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
}

impl Plan {
    /// For each of `ranges`, about how many rows are read for it, before any filter.
    pub fn estimated_rows(&self) -> impl Iterator<Item = u64> {
        self.loads.iter().map(|load| load.rows)
    }
}

/// Plans `sql` on the cluster `uri`, which is `fluss://host:port[,host:port]`.
/// `options` have the names of Doris's catalog properties.
pub fn plan(host: &Host, uri: &str, sql: &str, options: &Properties) -> Result<Plan> {
    plan_with(&Context::new(host)?, &Options::parse(uri, options)?, sql)
}

/// The [`Plan::explanation`] of a statement that is not going to be read, so no snapshot is leased.
pub fn explain(host: &Host, uri: &str, sql: &str, options: &Properties) -> Result<String> {
    Ok(plan_with(
        &Context::new(host)?,
        &Options { snapshot_lease: None, ..Options::parse(uri, options)? },
        sql,
    )?
    .explanation)
}

pub(crate) fn plan_with(context: &Context, options: &Options, sql: &str) -> Result<Plan> {
    let select = Select::parse(sql)?;
    let name = select.table.clone();
    let planned = Query::new(context, options, select).and_then(|query| plan_query(context, options, query));
    planned.map_err(|error| error.during(format_args!("planning {name}")))
}

fn plan_query(context: &Context, options: &Options, query: Query) -> Result<Plan> {
    let Query { table, pinned, view, read, filter, mut key_list, mut wanted, schema, limit, is_count } =
        query;
    let pruner = &Pruner::new(&table, filter);
    let planner = Planner { context, options, table: &table, pinned: &pinned, columns: &read, pruner };
    let decision = match planner.decide(view) {
        // A partition may have been dropped, or a snapshot replaced, between two of the planner's questions.
        Err(error) if error.kind() == ErrorKind::Stale => planner.decide(view)?,
        decision => decision?,
    };
    let explanation =
        Explanation { table: &table, decision: &decision, view, options, wanted: &wanted }.to_string();
    let whole_condition = wanted.condition.take().map(Arc::from);
    let (mut ranges, mut loads) = (Ranges::default(), Vec::new());
    for (kind, load) in decision.ranges.into_iter().filter(|_| limit != Some(0)) {
        context.check_cancelled()?;
        let condition = match key_list.as_mut().zip(pruner.bucket_of(&load)) {
            Some((list, (bucket, count))) => Some(list.condition(bucket, count)),
            None => whole_condition.clone(),
        };
        let own = Range { kind, wanted: wanted.clone(), limit: limit.filter(|_| !is_count) }.print();
        ranges.0.push(SharedRange { own, condition });
        loads.push(load);
    }
    Ok(Plan { schema, ranges, limit, is_count, explanation, loads, table: pinned.name })
}
