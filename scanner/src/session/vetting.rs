//! What a partition descriptor may say. It comes from outside, so it must not choose where the
//! reader's login or storage keys go.

use std::collections::HashMap;

use crate::catalog::{Catalog, Target};
use crate::error::{Result, bail};
use crate::host::Context;
use crate::plan::Options;
use crate::range::{Lookup, PrintedRange, Properties, StorageOptions, TableName, keys};
use crate::scan::never_skipped;

/// A reader logs in as its own database says.
const CLUSTER_KEYS: &str = "fluss.client.";
/// Doris's keys that the planner writes too.
const PLANNED_DORIS_KEYS: [&str; 14] = [
    keys::RANGE_TYPE,
    keys::DATABASE,
    keys::TABLE,
    keys::TABLE_ID,
    keys::PARTITION_ID,
    keys::BUCKET_ID,
    keys::START_OFFSET,
    keys::STOP_OFFSET,
    keys::KV_SNAPSHOT_ID,
    keys::TAIL,
    keys::MAX_TAIL_ROWS,
    keys::KEY_NAMES_BASE64,
    keys::COLUMNS,
    keys::COLUMNS_BASE64,
];

/// Makes a planned range fit for a descriptor. Each names its table, whose options its reader may need.
pub(super) fn prepare(range: &mut Properties, table: &TableName) {
    range.retain(|key, _| !key.starts_with(CLUSTER_KEYS));
    range.insert(keys::DATABASE.into(), table.database.clone());
    range.insert(keys::TABLE.into(), table.table.clone());
}

/// Refuses keys that no planner writes, and replaces each range's storage options with the reader's.
pub(super) fn vet(
    context: &Context,
    catalog: &dyn Catalog,
    options: &Options,
    ranges: &mut [PrintedRange],
) -> Result<()> {
    let mut of_tables = HashMap::<TableName, StorageOptions>::new();
    for PrintedRange { own: range, .. } in ranges {
        let is_allowed = |key: &str| {
            key.starts_with(keys::LAKE_OPTION_PREFIX)
                || PLANNED_DORIS_KEYS.contains(&key)
                || keys::PLANNED.contains(&key)
        };
        if let Some(key) = range.keys().find(|key| !is_allowed(key)) {
            bail!(InvalidInput, "a partition descriptor may not set `{key}`");
        }
        let stated = StorageOptions::parse(range);
        range.retain(|key, _| !key.starts_with(keys::LAKE_OPTION_PREFIX));

        let mut trusted = stated.harmless();
        let may_need_endpoint = !stated.endpoints().0.is_empty() || has_remote_lake(range);
        if may_need_endpoint
            && options.lake.endpoints().0.is_empty()
            && let Some(name) = table_name(range)
        {
            if !of_tables.contains_key(&name) {
                let Target::Fluss(target) = catalog.resolve(context, &name).map_err(never_skipped)?;
                of_tables.insert(
                    name.clone(),
                    target.table.lake_options(&StorageOptions::default()).public_for_storage(),
                );
            }
            trusted.extend(&of_tables[&name].0);
        }
        trusted.extend(&options.lake.0);
        if trusted.endpoints().0.is_empty()
            && let Some(name) = stated.endpoints().0.keys().next()
        {
            bail!(
                PermissionDenied,
                "the partition descriptor sets `{}{name}`, but neither this database's options nor the table name \
                 an endpoint; give the reader the same storage options as the planner",
                keys::LAKE_OPTION_PREFIX
            );
        }
        range.extend(
            trusted.0.into_iter().map(|(name, value)| ([keys::LAKE_OPTION_PREFIX, &name].concat(), value)),
        );
    }
    Ok(())
}

fn has_remote_lake(range: &Properties) -> bool {
    Lookup::new(range)
        .text(keys::LAKE_PATH)
        .is_some_and(|path| !path.starts_with('/') && !path.starts_with("file:"))
}

/// A `LAKE` range of laketail 0.1 has only its folder, which ends in `DATABASE.db/TABLE`.
fn table_name(range: &Properties) -> Option<TableName> {
    let map = Lookup::new(range);
    let (database, table) = map.text(keys::DATABASE).zip(map.text(keys::TABLE)).or_else(|| {
        let (folder, table) = map.text(keys::LAKE_PATH)?.trim_end_matches('/').rsplit_once('/')?;
        Some((folder.rsplit('/').next()?.strip_suffix(".db")?, table))
    })?;
    Some(TableName { database: database.into(), table: table.into() })
}
