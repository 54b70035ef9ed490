//! Decodes chosen rows of a Parquet file. The decoder can be dropped between any two batches, to free
//! its pages or to change the batch size, and a new one goes on from the same row.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use parquet::arrow::FieldLevels;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowSelection};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::ChunkReader;

use super::pages::Groups;
use super::source::{Bytes, ParquetFile, place};
use super::widths::{ChunkWidth, Widths};
use crate::error::{Result, bail};
use crate::host::{Context, Cost, Shelved};
use crate::sync::Mutex;

/// Each new decoder reads its dictionaries again, so batches are made larger only so many times.
const MAX_ENLARGEMENTS: usize = 16;

/// A row group, and the rows of it to read.
pub(super) struct Group {
    pub(super) index: usize,
    /// Its position in the file.
    pub(super) first_row: u64,
    pub(super) rows: VecDeque<Range<u64>>,
}

pub(super) struct ParquetRows {
    context: Context,
    file: ParquetFile,
    levels: FieldLevels,
    leaves: Vec<usize>,
    /// What has not been decoded yet.
    groups: VecDeque<Group>,
    rows_left: usize,
    has_rows_behind: bool,
    widths: Arc<Mutex<Widths>>,
    enlargements: usize,
    decoder: Shelved<ParquetRecordBatchReader>,
}

impl Group {
    pub(super) fn positions(&self) -> impl Iterator<Item = Range<u64>> {
        self.rows.iter().map(|rows| self.first_row + rows.start..self.first_row + rows.end)
    }

    /// From the first page of a column that is read to the last.
    fn needed_bytes(&self, file: &ParquetMetaData, leaf: usize) -> Range<u64> {
        let whole = place(file.row_group(self.index).column(leaf));
        let by_index = || {
            let pages = file.offset_index()?.get(self.index)?.get(leaf)?.page_locations();
            let holding = |row: u64| pages.iter().rposition(|page| page.first_row_index as u64 <= row);
            let (first, last) = (holding(self.rows.front()?.start)?, holding(self.rows.back()?.end - 1)?);
            let start = if first == 0 { whole.start } else { pages[first].offset as u64 };
            Some(start..pages.get(last + 1).map_or(whole.end, |next| next.offset as u64))
        };
        by_index().unwrap_or(whole.clone())
    }
}

impl ParquetRows {
    pub(super) fn new(
        context: &Context,
        file: ParquetFile,
        levels: FieldLevels,
        leaves: Vec<usize>,
        groups: VecDeque<Group>,
    ) -> Self {
        let first = groups.front().map(|group| file.metadata.metadata().row_group(group.index));
        let average = |leaf: usize| {
            first.map_or(0, |group| ChunkWidth::new(group.column(leaf), group.num_rows()).average())
        };
        let widths = Widths::new(context, leaves.iter().map(|&leaf| (leaf, average(leaf))).collect());
        Self {
            context: context.clone(),
            rows_left: groups
                .iter()
                .flat_map(Group::positions)
                .map(|rows| (rows.end - rows.start) as usize)
                .sum(),
            has_rows_behind: false,
            widths: Arc::new(Mutex::new(widths)),
            enlargements: 0,
            decoder: context.shelved(Cost::Decoder),
            file,
            levels,
            leaves,
            groups,
        }
    }

    fn new_decoder(&mut self) -> Result<ParquetRecordBatchReader> {
        if self.has_rows_behind {
            self.file.load_page_index()?;
        }
        match &self.file.bytes {
            Bytes::Local(file) => self.decoder_of(file.clone()),
            Bytes::Remote(pages) => {
                let metadata = self.file.metadata.metadata();
                let chunks = self.groups.iter().flat_map(|group| {
                    self.leaves.iter().map(|&leaf| (group.index, group.needed_bytes(metadata, leaf)))
                });
                self.decoder_of(pages.expecting(chunks))
            }
        }
    }

    fn decoder_of(&self, bytes: impl ChunkReader + 'static) -> Result<ParquetRecordBatchReader> {
        let metadata = self.file.metadata.metadata();
        let selectors = self.groups.iter().flat_map(|group| {
            let rows = group.rows.iter().map(|rows| rows.start as usize..rows.end as usize);
            Vec::from(RowSelection::from_consecutive_ranges(
                rows,
                metadata.row_group(group.index).num_rows() as usize,
            ))
        });
        let selection = Some(RowSelection::from_iter(selectors)).filter(|rows| rows.skipped_row_count() > 0);
        let groups = Groups {
            context: self.context.clone(),
            bytes: Arc::new(bytes),
            metadata: metadata.clone(),
            indices: self.groups.iter().map(|group| group.index).collect(),
            failure: self.file.failure.clone(),
            widths: self.widths.clone(),
        };
        let batch_rows = self.widths.lock().start(self.rows_left);
        Ok(ParquetRecordBatchReader::try_new_with_row_groups(&self.levels, &groups, batch_rows, selection)?)
    }

    /// `None` if the decoder has to be made anew, with a smaller batch size.
    fn decode(&mut self, decoder: &mut ParquetRecordBatchReader) -> Result<Option<RecordBatch>> {
        self.widths.lock().reserve_batch()?;
        let decoded = decoder.next().transpose().map_err(|cause| self.file.failure.or(cause));
        let mut widths = self.widths.lock();
        widths.release_batch();
        if widths.is_too_wide {
            return Ok(None);
        }
        drop(widths);
        match decoded? {
            Some(batch) if batch.num_rows() < self.rows_left => Ok(Some(batch)),
            Some(batch) if batch.num_rows() == self.rows_left && decoder.next().is_none() => Ok(Some(batch)),
            _ => bail!(Corrupt, "its pages hold another number of rows than its footer says"),
        }
    }

    fn next_batch(&mut self) -> Result<RecordBatch> {
        loop {
            self.context.check_cancelled()?;
            let mut decoder = match self.decoder.take() {
                Some(decoder) => decoder,
                None => Box::new(self.new_decoder()?),
            };
            let Some(batch) = self.decode(&mut decoder)? else { continue };
            self.pass(batch.num_rows());
            if self.enlargements < MAX_ENLARGEMENTS && self.widths.lock().is_too_narrow(self.rows_left) {
                self.enlargements += 1;
            } else if self.rows_left > 0 {
                self.decoder.put(decoder);
            }
            return Ok(batch);
        }
    }

    fn pass(&mut self, count: usize) {
        self.rows_left -= count;
        self.has_rows_behind = true;
        let mut count = count as u64;
        while count > 0
            && let Some(group) = self.groups.front_mut()
            && let Some(rows) = group.rows.front_mut()
        {
            let passed = count.min(rows.end - rows.start);
            rows.start += passed;
            count -= passed;
            group.rows.pop_front_if(|rows| rows.is_empty());
            self.groups.pop_front_if(|group| group.rows.is_empty());
        }
    }
}

impl Iterator for ParquetRows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.rows_left > 0).then(|| self.next_batch())
    }
}
