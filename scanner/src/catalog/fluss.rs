//! A Fluss cluster as a catalog.

use std::sync::Arc;

use super::sources::Sources;
use super::{Catalog, Target};
use crate::error::{Result, bail};
use crate::host::Context;
use crate::range::{Cluster, Lookup, Properties, StorageOptions, TableName, TableRef, keys};
use crate::source::fluss::{self, FlussTable};
use crate::source::lake::Lake;

pub(super) struct FlussCatalog {
    sources: Arc<Sources>,
    cluster: Cluster,
    storage: StorageOptions,
}

/// A Fluss table as it is now.
pub(crate) struct FlussTarget {
    sources: Arc<Sources>,
    pub(crate) table: Arc<FlussTable>,
    /// Names this very table and schema, whatever becomes of the name.
    pub(crate) pinned: TableRef,
}

impl FlussCatalog {
    pub(super) fn new(sources: &Arc<Sources>, servers: &str, options: &Properties) -> Result<Self> {
        let cluster = Cluster::parse(servers.trim_end_matches('/'), Lookup::new(options))?;
        Ok(Self { sources: sources.clone(), cluster, storage: StorageOptions::parse(options) })
    }
}

impl Catalog for FlussCatalog {
    fn databases(&self, context: &Context) -> Result<Vec<String>> {
        fluss::databases(context, &self.sources.fluss, &self.cluster)
    }

    fn tables(&self, context: &Context, database: &str) -> Result<Vec<String>> {
        fluss::tables(context, &self.sources.fluss, &self.cluster, database)
    }

    fn resolve(&self, context: &Context, name: &TableName) -> Result<Target> {
        let named = TableRef::named(self.cluster.clone(), name.clone(), self.storage.clone());
        let table = Arc::new(FlussTable::find(context, &self.sources.fluss, &named)?);
        let pinned = TableRef {
            id: Some(table.id),
            created_ms: Some(table.created_ms),
            pinned_schema_id: Some(table.schema_id),
            ..named
        };
        Ok(Target::Fluss(FlussTarget { sources: self.sources.clone(), table, pinned }))
    }

    fn range_properties(&self) -> Properties {
        [(keys::BOOTSTRAP_SERVERS.to_owned(), self.cluster.servers.join(","))].into()
    }
}

impl FlussTarget {
    /// The lake that the table is tiered to.
    pub(crate) fn lake(&self, context: &Context) -> Result<Box<dyn Lake>> {
        let Self { sources, table, pinned } = self;
        let format = table.property("table.datalake.format").unwrap_or("paimon");
        if !format.eq_ignore_ascii_case("paimon") {
            bail!(Unsupported, "the lake format is {format}; only Paimon is supported");
        }
        sources.paimon.find(context, table.lake_options(&pinned.storage), &table.lake_name(), pinned)
    }
}
