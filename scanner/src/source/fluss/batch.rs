//! The framing of log record batches, versions 0 to 2.

use bytes::{Buf, Bytes};

use crate::error::{Result, bail, error};

/// The base offset and the length come before what the length counts.
const LENGTH_PREFIX: usize = 12;
const MAX_BATCH_BYTES: usize = 256 << 20;
const MAX_BATCH_RECORDS: usize = 1 << 24;
const APPEND_ONLY: u8 = 1;

/// Whether the server left columns out of a batch, which leaves its checksum stale.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Served {
    Whole,
    Projected,
}

/// One batch of a log, not yet decoded.
pub(super) struct LogBatch {
    pub(super) base_offset: i64,
    /// The offset after the batch. A batch without records still uses one.
    pub(super) next_offset: i64,
    pub(super) schema_id: i32,
    pub(super) record_count: usize,
    pub(super) is_append_only: bool,
    /// The records, in the table's log format.
    pub(super) body: Bytes,
    crc: u32,
    checked: Bytes,
}

impl LogBatch {
    /// Takes the first batch off `records`. A fetch may end in part of one, which gives `None`.
    pub(super) fn take(records: &mut Bytes) -> Result<Option<Self>> {
        let Some(mut length) = records.get(8..LENGTH_PREFIX) else { return Ok(None) };
        let length = length.get_u32_le() as usize;
        if length > MAX_BATCH_BYTES {
            bail!(Corrupt, "a log batch claims {length} bytes; the limit is 256 MiB");
        }
        if records.len() < LENGTH_PREFIX + length {
            return Ok(None);
        }
        let bytes = records.split_to(LENGTH_PREFIX + length);
        if let Some(version @ 3..) = bytes.get(LENGTH_PREFIX) {
            bail!(Unsupported, "log batch version {version} is newer than this reader");
        }
        Self::parse(bytes)
            .map(Some)
            .ok_or_else(|| error!(Corrupt, "a log batch's header does not fit its length"))
    }

    fn parse(mut bytes: Bytes) -> Option<Self> {
        let take = |bytes: &mut Bytes, count: usize| (count <= bytes.len()).then(|| bytes.split_to(count));
        let count = |bytes: &mut Bytes| usize::try_from(bytes.try_get_i32_le().ok()?).ok();

        let base_offset = bytes.try_get_i64_le().ok()?;
        let _length = count(&mut bytes)?;
        let version = bytes.try_get_u8().ok()?;
        let _commit_time_and_leader_epoch = take(&mut bytes, if version >= 2 { 12 } else { 8 })?;
        let crc = bytes.try_get_u32_le().ok()?;
        let checked = bytes.clone();
        let schema_id = bytes.try_get_i16_le().ok()?.into();
        let attributes = bytes.try_get_u8().ok()?;
        let last_offset_delta = count(&mut bytes)?;
        let _writer_and_sequence = take(&mut bytes, 12)?;
        let record_count =
            count(&mut bytes).filter(|&records| records <= MAX_BATCH_RECORDS.min(last_offset_delta + 1))?;
        if version >= 1 {
            let statistics = count(&mut bytes)?;
            take(&mut bytes, statistics)?;
        }
        let is_append_only = attributes & APPEND_ONLY != 0;
        let next_offset = base_offset.checked_add(last_offset_delta as i64 + 1)?;
        Some(Self {
            base_offset,
            next_offset,
            schema_id,
            record_count,
            is_append_only,
            body: bytes,
            crc,
            checked,
        })
    }

    pub(super) fn size(&self) -> usize {
        self.checked.len()
    }

    /// Valid only for a batch that the server did not project: it leaves the old checksum in place.
    pub(super) fn verify_checksum(&self) -> Result<()> {
        if crc_fast::crc32_iscsi(&self.checked) != self.crc {
            bail!(Corrupt, "its checksum does not match");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use bytes::BufMut;
    use proptest::prelude::*;

    use super::*;

    fn encode(version: u8) -> Vec<u8> {
        let mut checked = vec![7, 0, 0];
        checked.put_i32_le(1);
        checked.put_bytes(0xff, 12);
        checked.put_i32_le(2);
        if version >= 1 {
            checked.put_i32_le(5);
            checked.put_slice(b"stats");
        }
        checked.put_slice(b"\x01\x04body");
        let mut rest = vec![version];
        rest.put_bytes(0xee, if version == 2 { 12 } else { 8 });
        rest.put_u32_le(crc_fast::crc32_iscsi(&checked));
        rest.extend(checked);
        [&100i64.to_le_bytes()[..], &(rest.len() as i32).to_le_bytes(), &rest].concat()
    }

    #[test]
    fn every_version_is_read_and_a_partial_batch_is_left() {
        for version in 0..=2 {
            let whole = encode(version);
            let mut records = Bytes::from([&whole[..], &whole[..whole.len() - 1]].concat());
            let batch = LogBatch::take(&mut records).unwrap().unwrap();
            assert_eq!((batch.base_offset, batch.next_offset, batch.schema_id), (100, 102, 7));
            assert!(!batch.is_append_only);
            assert_eq!(batch.body, &b"\x01\x04body"[..]);
            batch.verify_checksum().unwrap();
            assert!(LogBatch::take(&mut records).unwrap().is_none());
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn damage_to_the_checked_bytes_is_noticed(back in 1..30usize, flip in 1..=255u8) {
            let mut bytes = encode(0);
            *bytes.iter_mut().nth_back(back - 1).unwrap() ^= flip;
            let outcome = LogBatch::take(&mut bytes.into()).and_then(|batch| batch.unwrap().verify_checksum());
            prop_assert!(outcome.is_err());
        }
    }
}
