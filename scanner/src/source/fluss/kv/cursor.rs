//! The entries of one table file, in key order and newest first within a key.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use super::block::{Block, Decompressor, damaged};
use super::sst::Sst;
use crate::error::{Result, bail};
use crate::host::Context;
use crate::storage::SequentialReader;

/// A key ends with its sequence number and its kind, in eight bytes.
const SUFFIX_BYTES: usize = 8;
const DELETE: u8 = 0;
const PUT: u8 = 1;
const SINGLE_DELETE: u8 = 7;

/// Ordered for a max-heap: the greatest is the one whose entry comes first.
pub(super) struct Cursor {
    /// The start of the key as a number, which settles most comparisons.
    prefix: u128,
    sequence_and_kind: u64,
    block: Block,
    later_blocks: std::vec::IntoIter<Range<u64>>,
    bytes: SequentialReader,
    path: Arc<str>,
}

impl Cursor {
    /// At the file's first entry, if it has one.
    pub(super) fn new(
        context: &Context,
        sst: Sst,
        decompressor: &mut Decompressor,
    ) -> Result<Option<Box<Self>>> {
        let (Some(first), Some(last)) = (sst.blocks.first(), sst.blocks.last()) else { return Ok(None) };
        let (path, bytes) =
            (sst.file.path.clone(), SequentialReader::new(context, sst.file, first.end..last.end));
        let mut later_blocks = sst.blocks.into_iter();
        later_blocks.next();
        let mut cursor = Box::new(Self {
            prefix: 0,
            sequence_and_kind: 0,
            block: Block::default(),
            later_blocks,
            bytes,
            path,
        });
        cursor.block.load(&sst.first_block, decompressor).map_err(|error| cursor.in_file(error))?;
        Ok(cursor.advance(decompressor)?.then_some(cursor))
    }

    pub(super) fn user_key(&self) -> &[u8] {
        &self.block.key[..self.block.key.len().saturating_sub(SUFFIX_BYTES)]
    }

    /// `None` for a tombstone.
    pub(super) fn value(&self) -> Option<&[u8]> {
        (self.sequence_and_kind as u8 == PUT).then(|| self.block.value())
    }

    /// False at the end of the file.
    #[inline]
    pub(super) fn advance(&mut self, decompressor: &mut Decompressor) -> Result<bool> {
        self.step(decompressor).map_err(|error| self.in_file(error))
    }

    #[inline]
    fn step(&mut self, decompressor: &mut Decompressor) -> Result<bool> {
        while !self.block.advance()? {
            let Some(place) = self.later_blocks.next() else { return Ok(false) };
            self.block.load(&self.bytes.read(place)?, decompressor)?;
        }
        let (key, suffix) = self.block.key.split_last_chunk().ok_or_else(|| damaged("a key is too short"))?;
        if !matches!(suffix[0], DELETE | PUT | SINGLE_DELETE) {
            bail!(Unsupported, "it has an entry of RocksDB's kind {}", suffix[0]);
        }
        self.sequence_and_kind = u64::from_le_bytes(*suffix);
        let prefix = match key.first_chunk() {
            Some(bytes) => u128::from_be_bytes(*bytes),
            None => key
                .iter()
                .zip((0..128).step_by(8).rev())
                .fold(0, |prefix, (&byte, shift)| prefix | u128::from(byte) << shift),
        };
        if prefix < self.prefix {
            return Err(damaged("its keys are not in order"));
        }
        self.prefix = prefix;
        Ok(true)
    }

    #[cold]
    fn in_file(&self, error: crate::Error) -> crate::Error {
        error.during(format_args!("the file {}", self.path))
    }
}

impl Ord for Cursor {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let by_key = other.prefix.cmp(&self.prefix).then_with(|| other.user_key().cmp(self.user_key()));
        by_key.then(self.sequence_and_kind.cmp(&other.sequence_and_kind))
    }
}

impl PartialOrd for Cursor {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}
