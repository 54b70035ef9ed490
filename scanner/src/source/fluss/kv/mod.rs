//! A bucket's KV snapshot: a RocksDB checkpoint in remote storage, read without RocksDB.

mod block;
mod cursor;
mod sst;

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};

use self::block::Decompressor;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use self::block::fuzz as fuzz_block;
use self::cursor::Cursor;
use self::sst::Sst;
use super::admin;
use super::fault::code;
use super::proto::GetKvSnapshotMetadataRequest;
use super::rows::{RowDecoder, RowFormat, row_format};
use super::schemas::Schemas;
use super::table::FlussTable;
use super::tokens;
use crate::columns::Changes;
use crate::error::{Error, Result, bail, error};
use crate::host::{Context, Counter, Reservation};
use crate::range::Bucket;
use crate::storage::StoredFile;

const FILES_OPENED_AT_ONCE: usize = 16;
/// Twice the usual size.
const BLOCK_BYTES: usize = 8 << 10;
const BATCH_ROWS: usize = 4096;
/// Entries between two looks at the cancel flag, if few of them are rows.
const ENTRIES_PER_STEP: usize = 16 * BATCH_ROWS;

/// Yields each live row once, in the order of the encoded keys, which is not that of their values.
pub(crate) struct SnapshotReader {
    /// The first offset of the log that the snapshot does not hold.
    pub(crate) log_offset: i64,
    context: Context,
    id: i64,
    /// Files overlap and hold old versions, so the top one has the newest version of the lowest key.
    cursors: BinaryHeap<Box<Cursor>>,
    last_key: Option<Vec<u8>>,
    /// What a value has in front of its schema id.
    tag_bytes: usize,
    /// For the files' indexes and current blocks. It is not taken while the range may wait for a tail.
    memory: Reservation,
    index_bytes: usize,
    decompressor: Decompressor,
    decoder: RowDecoder,
}

impl SnapshotReader {
    /// `schema` holds some of the table's columns.
    pub(crate) fn open(
        context: &Context,
        table: &Arc<FlussTable>,
        bucket: Bucket,
        id: i64,
        schema: SchemaRef,
    ) -> Result<Self> {
        table.check_partition(bucket)?;
        let format = row_format(table, "table.kv.format")?.unwrap_or(RowFormat::Compacted);
        let tag_bytes = match table.property("table.kv.value-layout-version") {
            None | Some("1") => 0,
            Some("2") => 8,
            Some(other) => bail!(
                Unsupported,
                "`table.kv.value-layout-version` is {other}, which is newer than this reader"
            ),
        };
        let (log_offset, files) =
            context.run(open_files(context, table, bucket, id)).map_err(|error| during(error, id))?;
        context.counters.add(Counter::SnapshotFiles, files.len());
        let index_bytes = files.iter().map(|file| size_of_val(&file.blocks[..]) + BLOCK_BYTES).sum();
        let mut decompressor = Decompressor::default();
        let cursors =
            files.into_iter().filter_map(|file| Cursor::new(context, file, &mut decompressor).transpose());
        let cursors = cursors.collect::<Result<_>>().map_err(|error| during(error, id))?;
        let decoder = RowDecoder::new(Schemas::new(context, table, schema)?, format);
        Ok(Self {
            log_offset,
            context: context.clone(),
            id,
            cursors,
            last_key: None,
            tag_bytes,
            memory: context.memory.reservation(),
            index_bytes,
            decompressor,
            decoder,
        })
    }

    fn read(&mut self) -> Result<Changes> {
        self.context.check_cancelled()?;
        self.memory.grow_to(self.index_bytes)?;
        for _ in 0..ENTRIES_PER_STEP {
            let Some(mut cursor) = self.cursors.peek_mut() else { break };
            if self.last_key.as_deref() != Some(cursor.user_key()) {
                cursor.user_key().clone_into(self.last_key.get_or_insert_default());
                if let Some(value) = cursor.value() {
                    let parts = value.get(self.tag_bytes..).and_then(<[u8]>::split_first_chunk);
                    let (schema_id, row) =
                        parts.ok_or_else(|| error!(Corrupt, "a value has no schema id"))?;
                    self.decoder.push(i16::from_le_bytes(*schema_id).into(), row)?;
                }
            }
            if !cursor.advance(&mut self.decompressor)? {
                PeekMut::pop(cursor);
            }
            if self.decoder.rows() >= BATCH_ROWS || self.decoder.is_large() {
                break;
            }
        }
        self.context.counters.add(Counter::SnapshotRows, self.decoder.rows());
        Ok(Changes { rows: self.decoder.finish()?, retractions: None })
    }
}

impl Iterator for SnapshotReader {
    type Item = Result<Changes>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.cursors.is_empty()).then(|| self.read().map_err(|error| during(error, self.id)))
    }
}

fn during(error: Error, id: i64) -> Error {
    error.during(format_args!("KV snapshot {id}"))
}

async fn open_files(
    context: &Context,
    table: &FlussTable,
    bucket: Bucket,
    snapshot_id: i64,
) -> Result<(i64, Vec<Sst>)> {
    // Fluss names a snapshot's files to anyone who may describe the table.
    admin::check_read_permission(table, Some(bucket)).await?;
    let request = GetKvSnapshotMetadataRequest {
        table_id: table.id,
        partition_id: bucket.partition,
        bucket_id: bucket.id,
        snapshot_id,
    };
    let Some(snapshot) = table.client.request_optional(code::NO_KV_SNAPSHOT, &request).await? else {
        bail!(Stale, "Fluss no longer has it, or cannot read it; plan the query again");
    };
    // A checkpoint holds only live files, and with no write-ahead log the tables are all its data.
    let tables = snapshot.snapshot_files.iter().filter(|file| file.local_file_name.ends_with(".sst"));
    let storage = tokens::remote_storage(table, &context.counters);
    let opened = stream::iter(tables).map(|file| Sst::open(StoredFile::new(&storage, &file.remote_path)));
    Ok((snapshot.log_offset, opened.buffer_unordered(FILES_OPENED_AT_ONCE).try_collect().await?))
}
