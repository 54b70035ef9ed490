//! How many Parquet rows make a batch, judged anew at each page.
//!
//! A file's averages say little: its long values may lie together, and a dictionary lets a few bytes
//! stand for any number of them.

use std::collections::HashMap;

use parquet::basic::{Encoding, Type};
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;

use crate::error::{Result, bail};
use crate::files::MAX_BATCH_ROWS;
use crate::host::{Context, Reservation};

/// What a row takes in Arrow, for the columns that are read.
pub(super) struct Widths {
    by_leaf: HashMap<usize, usize>,
    row_bytes: usize,
    batch_bytes: usize,
    batch_rows: usize,
    /// Whether decoding was stopped, to go on in smaller batches.
    pub(super) is_too_wide: bool,
    /// For the batch that is being decoded.
    memory: Reservation,
}

/// Follows the pages of one column in one row group.
pub(super) struct ChunkWidth {
    physical_type: Type,
    average_value: usize,
    values_per_row: f64,
    longest_in_dictionary: usize,
}

impl ChunkWidth {
    pub(super) fn new(chunk: &ColumnChunkMetaData, rows: i64) -> Self {
        let bytes = chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0));
        Self {
            physical_type: chunk.column_type(),
            average_value: (bytes / chunk.num_values().max(1)).max(0) as usize,
            values_per_row: chunk.num_values().max(1) as f64 / rows.max(1) as f64,
            longest_in_dictionary: 0,
        }
    }

    pub(super) fn average(&self) -> usize {
        self.of_values(self.average_value)
    }

    fn of_values(&self, value_bytes: usize) -> usize {
        let least = match self.physical_type {
            Type::BOOLEAN => 1,
            Type::INT32 | Type::FLOAT => 4,
            Type::INT64 | Type::DOUBLE | Type::INT96 => 8,
            Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => 16,
        };
        (value_bytes.max(least) as f64 * self.values_per_row) as usize
    }

    /// What a row of this page may take. `None` for a dictionary, which has no rows.
    pub(super) fn of_page(&mut self, page: &Page) -> Option<usize> {
        let average = page.buffer().len() / page.num_values().max(1) as usize;
        if page.is_dictionary_page() {
            self.longest_in_dictionary =
                if self.physical_type == Type::BYTE_ARRAY { longest_value(page.buffer()) } else { average };
            return None;
        }
        Some(self.of_values(match page.encoding() {
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => self.longest_in_dictionary,
            // A value may share most of its bytes with the one before.
            Encoding::DELTA_BYTE_ARRAY => self.average_value.max(average),
            _ => average,
        }))
    }
}

/// Each value comes after its length.
fn longest_value(mut values: &[u8]) -> usize {
    let mut longest = 0;
    while let Some((length, rest)) = values.split_first_chunk()
        && let Some((value, rest)) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)
    {
        longest = longest.max(value.len());
        values = rest;
    }
    longest
}

impl Widths {
    /// `by_leaf` has a first guess for each column.
    pub(super) fn new(context: &Context, by_leaf: HashMap<usize, usize>) -> Self {
        Self {
            row_bytes: by_leaf.values().fold(0, |sum: usize, &width| sum.saturating_add(width)),
            by_leaf,
            batch_bytes: context.grants.budget.batch_bytes(),
            batch_rows: 0,
            is_too_wide: false,
            memory: context.memory.reservation(),
        }
    }

    fn best_rows(&self) -> usize {
        (self.batch_bytes / self.row_bytes.max(1)).clamp(1, MAX_BATCH_ROWS)
    }

    /// Settles the batch size of a new decoder, which has `rows_left` to read.
    pub(super) fn start(&mut self, rows_left: usize) -> usize {
        self.is_too_wide = false;
        self.batch_rows = self.best_rows().min(rows_left).max(1);
        self.batch_rows
    }

    /// Whether far larger batches would do by now.
    pub(super) fn is_too_narrow(&self, rows_left: usize) -> bool {
        self.best_rows().min(rows_left) >= 8 * self.batch_rows
    }

    /// Fails if batches of the present size would be far too large.
    pub(super) fn set(&mut self, leaf: usize, width: usize) -> Result<()> {
        let old = self.by_leaf.insert(leaf, width).unwrap_or(0);
        self.row_bytes = self.row_bytes.saturating_sub(old).saturating_add(width);
        if self.batch_rows > 2 * self.best_rows() {
            self.is_too_wide = true;
            bail!(Internal, "the batch size must shrink");
        }
        self.reserve_batch()
    }

    pub(super) fn reserve_batch(&mut self) -> Result<()> {
        self.memory.grow_to(self.batch_rows.saturating_mul(self.row_bytes))
    }

    /// Its consumer counts it from here on.
    pub(super) fn release_batch(&mut self) {
        self.memory.shrink_to(0);
    }
}
