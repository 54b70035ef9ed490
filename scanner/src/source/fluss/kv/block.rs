//! The blocks of RocksDB's block-based tables.

use std::ops::Range;

use crate::error::{Error, Result, bail, error};
use crate::source::fluss::rows::varint;

/// The compression type and the checksum that follow each block.
pub(super) const TRAILER_BYTES: u64 = 5;
pub(super) const MAX_BLOCK_BYTES: u64 = 256 << 20;
/// Zstandard's, for one repeated byte.
const BEST_RATIO: u64 = 32 << 10;

pub(super) fn damaged(what: impl std::fmt::Display) -> Error {
    error!(Corrupt, "it is damaged: {what}")
}

fn masked_checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes).rotate_right(15).wrapping_add(0xa282_ead8)
}

#[derive(Default)]
pub(super) struct Decompressor(zstd::bulk::Decompressor<'static>);

/// A block's entries, read in order. Each key shares a prefix with the one before it.
#[derive(Default)]
pub(super) struct Block {
    /// It only grows, so that it need not be zeroed for each block.
    buffer: Vec<u8>,
    unread: Range<usize>,
    pub(super) key: Vec<u8>,
    value: Range<usize>,
}

impl Block {
    /// Checks and decompresses `stored`, which is a block with its trailer.
    pub(super) fn load(&mut self, stored: &[u8], decompressor: &mut Decompressor) -> Result<()> {
        let (checked, masked) = stored.split_last_chunk().ok_or_else(|| damaged("a block has no trailer"))?;
        if masked_checksum(checked) != u32::from_le_bytes(*masked) {
            bail!(Corrupt, "a block's checksum does not match");
        }
        let (&compression, data) = checked.split_last().ok_or_else(|| damaged("a block has no trailer"))?;
        let mut compressed = data;
        let length = if compression == 0 { Some(data.len() as u64) } else { varint(&mut compressed) };
        let length = length
            .filter(|&length| length <= MAX_BLOCK_BYTES.min(data.len() as u64 * BEST_RATIO))
            .ok_or_else(|| damaged("a block claims over 256 MiB, or more than it can hold"))?
            as usize;
        self.buffer.resize(self.buffer.len().max(length), 0);
        let contents = &mut self.buffer[..length];
        let written = match compression {
            0 => {
                contents.copy_from_slice(data);
                length
            }
            // Snappy's own format starts with the length.
            1 => snap::raw::Decoder::new().decompress(data, contents).map_err(damaged)?,
            4 | 5 => lz4_flex::block::decompress_into(compressed, contents).map_err(damaged)?,
            7 => decompressor.0.decompress_to_buffer(compressed, contents).map_err(damaged)?,
            other => bail!(Unsupported, "RocksDB's compression type {other} is not supported"),
        };
        // After the entries come the offsets at which keys restart, and their number.
        let restarts = contents
            .last_chunk()
            .map(|count| u32::from_le_bytes(*count) as usize)
            .filter(|_| written == length);
        let end = restarts.and_then(|count| length.checked_sub(4 * (count + 1)));
        self.unread = 0..end.ok_or_else(|| damaged("a block has no valid end"))?;
        self.key.clear();
        Ok(())
    }

    pub(super) fn value(&self) -> &[u8] {
        &self.buffer[self.value.clone()]
    }

    /// Moves to the next entry. False at the end of the block.
    #[inline]
    pub(super) fn advance(&mut self) -> Result<bool> {
        if self.unread.is_empty() {
            return Ok(false);
        }
        let mut rest = &self.buffer[self.unread.clone()];
        let mut parse = || {
            let (shared, own, value) =
                (varint(&mut rest)? as usize, varint(&mut rest)? as usize, varint(&mut rest)? as usize);
            self.key.get(..shared)?;
            self.key.truncate(shared);
            self.key.extend_from_slice(rest.split_off(..own)?);
            let start = self.unread.end - rest.len();
            Some(start..start + rest.get(..value)?.len())
        };
        self.value = parse().ok_or_else(|| damaged("an entry does not fit its block"))?;
        self.unread.start = self.value.end;
        Ok(true)
    }

    /// Where each block that this index block lists is stored.
    pub(super) fn index_entries(&self, is_delta_encoded: bool) -> Option<Vec<Range<u64>>> {
        let (mut rest, mut places) = (&self.buffer[self.unread.clone()], Vec::<Range<u64>>::new());
        while !rest.is_empty() {
            let (shared, own) = (varint(&mut rest)?, varint(&mut rest)? as usize);
            if !is_delta_encoded {
                varint(&mut rest)?;
            }
            rest.split_off(..own)?;
            // Between restarts only the change in size is stored, in zigzag form.
            places.push(if is_delta_encoded && shared > 0 {
                let (last, zigzag) = (places.last()?, varint(&mut rest)?);
                let change = (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64);
                place(last.end, (last.end - last.start - TRAILER_BYTES).checked_add_signed(change)?)?
            } else {
                handle(&mut rest)?
            });
        }
        Some(places)
    }
}

/// Reads a block's offset and size, and gives where it is stored with its trailer.
pub(super) fn handle(bytes: &mut &[u8]) -> Option<Range<u64>> {
    place(varint(bytes)?, varint(bytes)?)
}

fn place(offset: u64, size: u64) -> Option<Range<u64>> {
    (size <= MAX_BLOCK_BYTES).then_some(offset..offset.checked_add(size.checked_add(TRAILER_BYTES)?)?)
}

/// A block without its checksum, which is made to match.
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) fn fuzz(input: &[u8]) {
    let stored = [input, &masked_checksum(input).to_le_bytes()].concat();
    let (mut block, mut seen) = (Block::default(), 0);
    if block.load(&stored, &mut Decompressor::default()).is_ok() {
        let length = block.unread.len();
        assert!(
            [true, false]
                .into_iter()
                .filter_map(|deltas| block.index_entries(deltas))
                .all(|places| places.len() <= length)
        );
        while let Ok(true) = block.advance() {
            seen += 3 + block.value().len();
        }
        assert!(seen <= length);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_contents_with_a_right_checksum_give_an_error_or_entries_within_them(
            entries in prop::collection::vec(0..6u8, 0..40),
            compression in prop::sample::select(vec![0, 0, 0, 1, 4, 7, 9]),
        ) {
            super::fuzz(&[&entries[..], &[0; 4], &[compression]].concat());
        }
    }
}
