//! A Fluss cluster and its lakes as an ADBC database.

use adbc_core::constants::{
    ADBC_CONNECTION_OPTION_AUTOCOMMIT as AUTOCOMMIT,
    ADBC_CONNECTION_OPTION_CURRENT_CATALOG as CURRENT_CATALOG, ADBC_CONNECTION_OPTION_READ_ONLY as READ_ONLY,
};
use arrow::datatypes::SchemaRef;

use super::descriptor::Descriptor;
use super::{Backend, Metadata, TablePath, info, objects, packing, vetting};
use crate::catalog::Catalog;
use crate::columns::TimeStyle;
use crate::error::{Result, bail, error};
use crate::host::Context;
use crate::plan::{FilterMode, Options, Plan, Query, plan_with};
use crate::range::{Lookup, PrintedRange, Properties, Range, TableName, keys};
use crate::scan::{Execution, Host, Job, Limit, Rows, count_schema};
use crate::sql::{CATALOG, Select, View};

pub(super) struct Native {
    host: Host,
    catalog: Box<dyn Catalog>,
    options: Options,
    /// What a descriptor's ranges leave out: the cluster, and secrets.
    scan_properties: Properties,
}

impl Native {
    /// `options` have no `adbc.` in front.
    pub(super) fn new(host: &Host, mut given: Properties) -> Result<Self> {
        let uri =
            given.remove(keys::URI).ok_or_else(|| error!(InvalidInput, "the option `uri` is missing"))?;
        for (name, key) in [(keys::USERNAME, keys::SASL_USERNAME), (keys::PASSWORD, keys::SASL_PASSWORD)] {
            if let Some(value) = given.remove(name) {
                given.insert(key.to_owned(), value);
            }
        }
        let mut options = Options::parse(&given)?;
        let catalog = host.catalog(&uri, &given)?;
        let map = Lookup::new(&given);
        if FilterMode::parse(map)?.is_none() {
            options.filter_mode = FilterMode::ExactUnlessDoubtful;
        }
        // A caller that filters again is as a rule Doris, which has no type for a time of day.
        let usual = if options.filter_mode.caller_filters() { TimeStyle::Text } else { TimeStyle::Native };
        options.times = map.time_style()?.unwrap_or(usual);
        given.extend(catalog.range_properties());
        given.remove(keys::TIMES_AS_TEXT);
        Ok(Self { host: host.clone(), catalog, options, scan_properties: given })
    }

    fn plan(&self, context: &Context, sql: &str) -> Result<Plan> {
        if self.options.panic_in.as_deref() == Some("plan") {
            panic!("forced by `{}`", keys::FORCE_PANIC);
        }
        plan_with(context, &*self.catalog, &self.options, sql)
    }
}

impl Backend for Native {
    fn metadata(&self, context: &Context, request: Metadata) -> Result<Rows> {
        let batch = match request {
            Metadata::Info(codes) => info::info(codes.as_deref())?,
            Metadata::Objects { depth, tables, table_types, column } => objects::Listing {
                context,
                catalog: &*self.catalog,
                times: self.options.times,
                depth,
                tables,
                table_types,
                column,
            }
            .catalogs()?,
            _ => objects::table_types()?,
        };
        Ok(Rows::new(context, batch.schema(), Box::new(std::iter::once(Ok(batch)))))
    }

    fn table_schema(&self, context: &Context, [catalog, database, table]: TablePath) -> Result<SchemaRef> {
        if let Some(other) = catalog.filter(|name| !name.is_empty() && name != CATALOG) {
            bail!(NotFound, "there is no catalog `{other}`; the only one is `{CATALOG}`");
        }
        let (Some(database), Some(table)) = (database, table) else {
            bail!(InvalidInput, "a table is named by its schema, which is the Fluss database, and its name");
        };
        let (name, view) = View::of(&table)?;
        let table = TableName { database, table: name.to_owned() };
        let select = Select::all(table, view);
        Ok(Query::new(context, &*self.catalog, &self.options, select)?.schema)
    }

    fn option(&self, _: &Context, name: &str) -> Result<String> {
        match name {
            CURRENT_CATALOG => Ok(CATALOG.to_owned()),
            AUTOCOMMIT | READ_ONLY => Ok(true.to_string()),
            _ => bail!(NotFound, "a connection has no option `{name}`"),
        }
    }

    fn set_option(&self, name: &str, value: &str) -> Result<()> {
        match (name, value) {
            // With nothing to commit, a client that turns it off sees no difference.
            (AUTOCOMMIT, _) | (READ_ONLY, "true") | (CURRENT_CATALOG, CATALOG) => Ok(()),
            _ => bail!(Unsupported, "`{name}` cannot be set on a connection; options belong to the database"),
        }
    }

    fn query_schema(&self, context: &Context, sql: &str) -> Result<SchemaRef> {
        let query = Query::new(context, &*self.catalog, &self.options, Select::parse(sql)?)?;
        Ok(if query.is_count { count_schema() } else { query.schema })
    }

    fn query(&self, context: &Context, sql: &str) -> Result<Rows> {
        self.plan(context, sql)?.into_job().run(&self.host, context, &Execution::default())
    }

    fn partitions(&self, context: &Context, sql: &str) -> Result<(SchemaRef, Vec<Vec<u8>>)> {
        let Plan { schema, ranges, limit, is_count, loads, table, .. } = self.plan(context, sql)?;
        let mut ranges = ranges.printed();
        for range in &mut ranges {
            vetting::prepare(&mut range.own, &table);
        }
        let Options { partition_rows, max_partitions, filter_mode, .. } = self.options;
        // Only one reader can give an exact count or limit.
        let most =
            if is_count || (limit.is_some() && !filter_mode.caller_filters()) { 1 } else { max_partitions };
        let descriptor = |members: Vec<usize>| {
            let ranges = members.into_iter().map(|range| std::mem::take(&mut ranges[range])).collect();
            Descriptor { schema: schema.clone(), ranges, limit, is_count }.encode()
        };
        let descriptors =
            packing::pack(&loads, partition_rows, most).into_iter().map(descriptor).collect::<Result<_>>()?;
        Ok((if is_count { count_schema() } else { schema }, descriptors))
    }

    fn read_partition(&self, context: &Context, descriptor: &[u8]) -> Result<Rows> {
        let Descriptor { schema, mut ranges, limit, .. } = Descriptor::decode(descriptor)?;
        vetting::vet(context, &*self.catalog, &self.options, &mut ranges)?;
        let common = self.scan_properties.clone();
        let parse = move |PrintedRange { own, condition }| {
            let mut whole = common.clone();
            whole.extend(own);
            let mut range = Range::parse(&whole)?;
            range.wanted.condition = condition.or(range.wanted.condition);
            Ok(range)
        };
        let job = Job {
            range_count: ranges.len(),
            estimated_rows: ranges.len() as u64,
            ranges: Box::new(ranges.into_iter().map(move |range| (parse(range), 1))),
            schema: Some(schema),
            limit: limit.map_or(Limit::None, Limit::OfStatement),
            panic_in: self.options.panic_in.clone(),
        };
        job.run(&self.host, context, &Execution::default())
    }
}
