//! Paimon's REST catalog: where a table is, and the storage token that it hands out for it.

use paimon::catalog::Identifier;
use paimon::spec::TableSchema;
use paimon::{Options, RESTApi};

use crate::error::{Result, error};
use crate::range::{StorageOptions, TableName};
use crate::storage::Token;

pub(super) struct RestTable {
    pub(super) path: String,
    pub(super) schema: TableSchema,
    /// Whether its files are read with the catalog's token.
    pub(super) has_token: bool,
}

async fn connect(options: &StorageOptions) -> Result<RESTApi> {
    Ok(RESTApi::new(Options::from_map(options.0.clone().into_iter().collect()), true).await?)
}

pub(super) async fn find(options: &StorageOptions, name: &TableName) -> Result<RestTable> {
    let catalog = connect(options).await?;
    let table = catalog.get_table(&Identifier::new(&name.database, &name.table)).await?;
    let (Some(path), Some(id), Some(schema)) = (table.path, table.schema_id, table.schema) else {
        return Err(error!(Corrupt, "the REST catalog gave no path or no schema"));
    };
    let gives_tokens =
        catalog.options().get("data-token.enabled").is_some_and(|on| on.eq_ignore_ascii_case("true"));
    let has_token = gives_tokens && table.is_external != Some(true);
    Ok(RestTable { path, schema: TableSchema::new(id, &schema), has_token })
}

pub(super) async fn new_token(options: &StorageOptions, name: &TableName) -> Result<Token> {
    let attempt = async {
        let catalog = connect(options).await?;
        let token = catalog.load_table_token(&Identifier::new(&name.database, &name.table)).await?;
        // Later ones outrank earlier ones: the catalog's defaults, its token, the reader's own address.
        let mut all = StorageOptions::default();
        all.extend(catalog.options().to_map());
        all = all.place();
        all.extend(token.token);
        all.extend(options.place().0);
        all.extend(catalog.options().get("dlf.oss-endpoint").map(|endpoint| ("fs.oss.endpoint", endpoint)));
        Ok(Token::new(all, token.expires_at_millis))
    };
    let token: Result<Token> = attempt.await;
    token.map_err(|error| error.during(format_args!("asking for the storage token of {name}")))
}
