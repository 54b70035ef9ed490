//! `SELECT` to ranges. Everything in a range is pinned, so later writes do not change its rows.

mod buckets;
mod explain;
mod lake;
mod options;
mod partition;
mod ranges;
mod sql;

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};

use self::explain::Explanation;
use self::options::Options;
use self::ranges::Planner;
use self::sql::{Projection, Select};
use crate::columns::{names, positions, spelled_as_in};
use crate::error::Result;
use crate::host::{Context, Host};
use crate::range::{Properties, Range, TableRef};
use crate::source::fluss::Table;

/// The ranges of a statement. Any scanners may read them, in any order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The schema of every range's batches.
    pub schema: SchemaRef,
    /// Each is complete but for secrets, which a scanner takes from its own properties.
    pub ranges: Vec<Properties>,
    /// The statement's `LIMIT`. The caller cuts the result to it.
    pub limit: Option<u64>,
    /// Whether the result is one row with the number of rows in the ranges, which have no columns.
    pub is_count: bool,
    /// What will be read and why, for people.
    pub explanation: String,
}

/// Plans `sql` on the cluster `uri`, which is `fluss://host:port[,host:port]`.
/// `options` have the names of Doris's catalog properties.
pub fn plan(host: &Host, uri: &str, sql: &str, options: &Properties) -> Result<Plan> {
    plan_with(host, Options::parse(uri, options)?, sql)
}

/// The [`Plan::explanation`] of a statement that is not going to be read, so no snapshot is leased.
pub fn explain(host: &Host, uri: &str, sql: &str, options: &Properties) -> Result<String> {
    Ok(plan_with(host, Options { snapshot_lease: None, ..Options::parse(uri, options)? }, sql)?.explanation)
}

fn plan_with(host: &Host, options: Options, sql: &str) -> Result<Plan> {
    let select = Select::parse(sql)?;
    let context = Context::new(host);
    let named = TableRef {
        cluster: options.cluster.clone(),
        name: select.table.clone(),
        id: None,
        created_ms: None,
        live_schema_id: None,
        pinned_schema_id: None,
        storage: options.lake.clone(),
    };
    let planned = Table::open(&context, &named)
        .and_then(|table| plan_table(&context, &options, &select, named, &table));
    planned.map_err(|error| error.during(format_args!("planning {}", select.table)))
}

fn plan_table(
    context: &Context,
    options: &Options,
    select: &Select,
    named: TableRef,
    table: &Table,
) -> Result<Plan> {
    let schema = Arc::new(match &select.projection {
        Projection::All => table.schema.as_ref().clone(),
        Projection::Count => Schema::empty(),
        Projection::Columns(names) => {
            let names: Vec<&str> =
                names.iter().map(|name| spelled_as_in(table.schema.fields(), name)).collect();
            table.schema.project(&positions(&table.schema, &names)?)?
        }
    });
    let pinned = TableRef {
        id: Some(table.id),
        created_ms: Some(table.created_ms),
        pinned_schema_id: Some(table.schema_id),
        ..named
    };
    let decision =
        Planner { context, options, table, pinned: &pinned, columns: &schema }.decide(select.view)?;
    let explanation = Explanation { decision: &decision, view: select.view, options }.to_string();

    let is_count = select.projection == Projection::Count;
    let columns = Some(names(&schema));
    let limit = select.limit.filter(|_| !is_count);
    let ranges = decision.ranges.into_iter().filter(|_| select.limit != Some(0));
    let ranges = ranges.map(|kind| Range { kind, columns: columns.clone(), limit }.print()).collect();
    Ok(Plan { schema, ranges, limit: select.limit, is_count, explanation })
}
