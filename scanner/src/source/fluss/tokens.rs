//! Access to Fluss's remote storage, with the credentials that Fluss itself hands out.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde::Deserialize;

use super::client::Client;
use super::fault::code;
use super::proto::GetFileSystemSecurityTokenRequest;
use super::table::FlussTable;
use crate::error::{Result, error};
use crate::host::Counters;
use crate::range::StorageOptions;
use crate::storage::{Storage, Token};

/// How soon a server that could not get a token is asked again.
const NO_TOKEN_PAUSE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Credentials {
    access_key_id: String,
    access_key_secret: String,
    security_token: Option<String>,
}

/// Where KV snapshots and log segments lie. If Fluss gives no token, the range's own options apply.
pub(super) fn remote_storage(table: &FlussTable, counters: &Arc<Counters>) -> Storage {
    let client = table.client.clone();
    let own = table.storage.clone();
    let place = remote_storage_place(table);
    let options = move || {
        let (client, own, place) = (client.clone(), own.clone(), place.clone());
        async move {
            let token = Token::current(&client.token, new_token(&client)).await?;
            let mut options = token.unwrap_or(own);
            options.extend(place.0);
            Ok(options)
        }
        .boxed()
    };
    let Client { storage_clients, retry_policy, .. } = &*table.client;
    Storage::new(storage_clients.clone(), retry_policy.clone(), counters.clone(), Arc::new(options))
}

/// What the user says of the storage's address, which outranks the one in a token: a server may
/// reach its storage by a name that a reader cannot.
fn remote_storage_place(table: &FlussTable) -> StorageOptions {
    let mut place = table.storage.place();
    // A range also carries the options of the table's lake, which may be on another store.
    let of_lake = table.lake_options(&StorageOptions::default());
    place.0.retain(|name, value| of_lake.0.get(name) != Some(value));
    place.extend(table.client.cluster.storage.0.clone());
    place
}

async fn new_token(client: &Client) -> Result<Token> {
    let request = GetFileSystemSecurityTokenRequest {};
    let response = match client.request_optional(code::NO_TOKEN, &request).await? {
        Some(response) if !response.token.is_empty() => response,
        Some(_) => return Ok(Token::none_for(Token::LONGEST_USE)),
        None => return Ok(Token::none_for(NO_TOKEN_PAUSE)),
    };
    // The parser's own message could quote the secret.
    let credentials: Credentials = serde_json::from_slice(&response.token)
        .map_err(|_| error!(Corrupt, "Fluss's storage token is malformed"))?;
    let mut options = StorageOptions::default();
    options.extend(response.addition_info.into_iter().map(|pair| (pair.key, pair.value)));
    options.extend([
        ("s3.access-key", credentials.access_key_id),
        ("s3.secret-key", credentials.access_key_secret),
    ]);
    options.extend(credentials.security_token.map(|token| ("s3.session.token", token)));
    Ok(Token::new(options, response.expiration_time))
}
