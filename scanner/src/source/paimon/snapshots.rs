//! A lake's snapshots, and which Fluss table they were tiered from.

use paimon::spec::Snapshot;

use super::table::PaimonTable;
use crate::error::{ErrorKind, Result, error};
use crate::source::lake::Origin;
use crate::storage::StoredFile;

/// Tiering puts this on its snapshots: the path `.../{table}-{table id}/metadata/{uuid}.offsets`.
const OFFSETS_PROPERTY: &str = "fluss-offsets";
const TIERING_USER: &str = "__fluss_lake_tiering";
/// How many snapshots of other jobs, such as compactions, are passed over in search of one of tiering's.
const MOST_SEARCHED: usize = 1000;

/// `None` for a snapshot that tiering did not write.
fn stated_origin(snapshot: &Snapshot) -> Option<Origin> {
    let offsets = snapshot.properties().and_then(|properties| properties.get(OFFSETS_PROPERTY));
    if offsets.is_none() && snapshot.commit_user() != TIERING_USER {
        return None;
    }
    Some(Origin {
        table_id: offsets.and_then(|path| table_id(path)),
        committed_ms: snapshot.time_millis() as i64,
    })
}

fn table_id(offsets_path: &str) -> Option<i64> {
    let (table_folder, _) = offsets_path.rsplit_once("/metadata/")?;
    table_folder.rsplit_once('-')?.1.parse().ok()
}

/// Fails with `Stale` if it is gone.
pub(super) async fn read(table: &PaimonTable, id: i64) -> Result<Snapshot> {
    let path = table.paimon.snapshot_manager().snapshot_path(id);
    let bytes = StoredFile::new(&table.storage, &path).read_whole().await;
    let bytes = bytes.map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            error!(Stale, "snapshot {id} is not in the lake; another job may have expired it")
        }
        _ => error,
    })?;
    serde_json::from_slice(&bytes).map_err(|cause| error!(Corrupt, "{path} is not a snapshot: {cause}"))
}

/// That of `snapshot`, or else of the nearest one that tiering wrote. `None` if there is none.
pub(super) async fn origin(table: &PaimonTable, snapshot: &Snapshot) -> Result<Option<Origin>> {
    if let Some(origin) = stated_origin(snapshot) {
        return Ok(Some(origin));
    }
    let mut others = table.paimon.snapshot_manager().list_all_ids().await?;
    others.sort_unstable_by_key(|&id| id.abs_diff(snapshot.id()));
    for &id in others.iter().filter(|&&id| id != snapshot.id()).take(MOST_SEARCHED) {
        match read(table, id).await.map(|other| stated_origin(&other)) {
            Ok(None) => {}
            Err(expired) if expired.kind() == ErrorKind::Stale => {}
            found => return found,
        }
    }
    Ok(None)
}
