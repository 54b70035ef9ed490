//! An address to a catalog, and a name in it to a table.

mod fluss;
mod sources;

use std::sync::Arc;

use self::fluss::FlussCatalog;
pub(crate) use self::fluss::FlussTarget;
pub(crate) use self::sources::Sources;
use crate::error::{ErrorKind, Result, bail, error};
use crate::host::Context;
use crate::range::{Properties, TableName};
use crate::suggest::nearest;

pub(crate) trait Catalog: Send + Sync {
    /// Those that the user may see, in order.
    fn databases(&self, context: &Context) -> Result<Vec<String>>;

    /// Those that the user may see, in order. A database that is gone has none.
    fn tables(&self, context: &Context, database: &str) -> Result<Vec<String>>;

    /// Fails with `NotFound` if there is no such table, and unless the user may see it.
    fn resolve(&self, context: &Context, name: &TableName) -> Result<Target>;

    /// What a reader of this catalog's tables adds to a range from outside, such as where the servers are.
    fn range_properties(&self) -> Properties;
}

/// What a name stands for.
pub(crate) enum Target {
    Fluss(FlussTarget),
}

/// No server is asked yet. `options` have the login and the storage keys.
pub(crate) fn open(sources: &Arc<Sources>, address: &str, options: &Properties) -> Result<Box<dyn Catalog>> {
    match address.trim().split_once("://") {
        Some((scheme, servers)) if scheme.eq_ignore_ascii_case("fluss") => {
            Ok(Box::new(FlussCatalog::new(sources, servers, options)?))
        }
        _ => bail!(InvalidInput, "the URI must have the form fluss://host:port[,host:port]"),
    }
}

/// As [`Catalog::resolve`], for a name that a person may have mistyped.
pub(crate) fn resolve_typed(catalog: &dyn Catalog, context: &Context, name: &TableName) -> Result<Target> {
    let missing = match catalog.resolve(context, name) {
        Err(missing) if missing.kind() == ErrorKind::NotFound => missing,
        resolved => return resolved,
    };
    match nearest_table(catalog, context, name) {
        Some(meant) => Err(error!(NotFound, "there is no table `{name}` (did you mean `{meant}`?)")),
        None => Err(missing),
    }
}

fn nearest_table(catalog: &dyn Catalog, context: &Context, typed: &TableName) -> Option<TableName> {
    let all = catalog.databases(context).ok()?;
    let database =
        all.iter().find(|name| **name == typed.database).or_else(|| nearest(&typed.database, &all))?;
    let table = nearest(&typed.table, catalog.tables(context, database).ok()?)?;
    Some(TableName { database: database.clone(), table }).filter(|meant| meant != typed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_taken_as_typed_and_its_error_shows_no_password() {
        let sources = Sources::new(&Context::alone(Default::default()).grants);
        let error =
            |address| open(&sources, address, &Properties::new()).err().map(|error| error.to_string());
        assert_eq!(error(" FLUSS://a:1/ "), None);
        assert!(error("a:1").unwrap().contains("fluss://"));
        assert!(!error("fluss://ann:hunter2@a:1").unwrap().contains("hunter2"));
    }
}
