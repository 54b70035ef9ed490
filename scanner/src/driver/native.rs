//! A Fluss cluster and its lakes as an ADBC database.

use adbc_core::constants::{
    ADBC_CONNECTION_OPTION_AUTOCOMMIT as AUTOCOMMIT,
    ADBC_CONNECTION_OPTION_CURRENT_CATALOG as CURRENT_CATALOG, ADBC_CONNECTION_OPTION_READ_ONLY as READ_ONLY,
};
use arrow::datatypes::SchemaRef;

use super::descriptor::Descriptor;
use super::rows::count_schema;
use super::{Backend, Metadata, Rows, TablePath, info, objects, packing, vetting};
use crate::Scanner;
use crate::error::{Result, bail, error};
use crate::host::Context;
use crate::plan::{FilterMode, Load, Options, Query, Ranges, plan_with};
use crate::range::{Lookup, Properties, TableName, keys};
use crate::sql::{CATALOG, Select, View};

pub(super) struct Native {
    options: Options,
    /// What ranges leave out: the cluster, and secrets.
    scan_properties: Properties,
}

impl Native {
    /// `options` have no `adbc.` in front.
    pub(super) fn new(mut given: Properties) -> Result<Self> {
        let uri =
            given.remove(keys::URI).ok_or_else(|| error!(InvalidInput, "the option `uri` is missing"))?;
        for (name, key) in [(keys::USERNAME, keys::SASL_USERNAME), (keys::PASSWORD, keys::SASL_PASSWORD)] {
            if let Some(value) = given.remove(name) {
                given.insert(key.to_owned(), value);
            }
        }
        let mut options = Options::parse(&uri, &given)?;
        let map = Lookup::new(&given);
        if FilterMode::parse(map)?.is_none() {
            options.filter_mode = FilterMode::ExactUnlessDoubtful;
        }
        // A caller that filters again is as a rule Doris, which has no type for a time of day.
        options.times_as_text =
            map.flag(keys::TIMES_AS_TEXT)?.unwrap_or(options.filter_mode.caller_filters());
        given.insert(keys::BOOTSTRAP_SERVERS.to_owned(), options.cluster.servers.join(","));
        given.remove(keys::TIMES_AS_TEXT);
        Ok(Self { options, scan_properties: given })
    }

    fn plan(&self, context: &Context, sql: &str) -> Result<(Descriptor, Vec<Load>)> {
        if self.scan_properties.get(keys::FORCE_PANIC).is_some_and(|place| place == "plan") {
            panic!("forced by `{}`", keys::FORCE_PANIC);
        }
        let mut plan = plan_with(context, &self.options, sql)?;
        for range in &mut plan.ranges.0 {
            vetting::prepare(&mut range.own, &plan.table);
        }
        let work = Descriptor {
            schema: plan.schema,
            ranges: plan.ranges,
            limit: plan.limit,
            is_count: plan.is_count,
        };
        Ok((work, plan.loads))
    }

    fn read(&self, context: &Context, work: Descriptor) -> Rows {
        Rows::of_ranges(Scanner::in_context(context.clone(), self.scan_properties.clone()), work)
    }
}

impl Backend for Native {
    fn metadata(&self, context: &Context, request: Metadata) -> Result<Rows> {
        Ok(Rows::of_batch(match request {
            Metadata::Info(codes) => info::info(codes.as_deref())?,
            Metadata::Objects { depth, tables, table_types, column } => {
                objects::Listing { context, options: &self.options, depth, tables, table_types, column }
                    .catalogs()?
            }
            _ => objects::table_types()?,
        }))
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
        Ok(Query::new(context, &self.options, select)?.schema)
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
        let query = Query::new(context, &self.options, Select::parse(sql)?)?;
        Ok(if query.is_count { count_schema() } else { query.schema })
    }

    fn query(&self, context: &Context, sql: &str) -> Result<Rows> {
        Ok(self.read(context, self.plan(context, sql)?.0))
    }

    fn partitions(&self, context: &Context, sql: &str) -> Result<(SchemaRef, Vec<Vec<u8>>)> {
        let (Descriptor { schema, mut ranges, limit, is_count }, loads) = self.plan(context, sql)?;
        let Options { partition_rows, max_partitions, filter_mode, .. } = self.options;
        // Only one reader can give an exact count or limit.
        let most =
            if is_count || (limit.is_some() && !filter_mode.caller_filters()) { 1 } else { max_partitions };
        let descriptor = |members: Vec<usize>| {
            let ranges =
                Ranges(members.into_iter().map(|range| std::mem::take(&mut ranges.0[range])).collect());
            Descriptor { schema: schema.clone(), ranges, limit, is_count }.encode()
        };
        let descriptors =
            packing::pack(&loads, partition_rows, most).into_iter().map(descriptor).collect::<Result<_>>()?;
        Ok((if is_count { count_schema() } else { schema }, descriptors))
    }

    fn read_partition(&self, context: &Context, descriptor: &[u8]) -> Result<Rows> {
        let mut work = Descriptor::decode(descriptor)?;
        vetting::vet(context, &self.options, &mut work.ranges)?;
        Ok(self.read(context, work))
    }
}
