//! A range of a Paimon table: a split, or a slice of one file.

use std::sync::Arc;

use paimon::DataSplit;

use super::bounds;
use super::data_file;
use super::data_file::DataFile;
use super::merged;
use super::options;
use super::prune;
use super::prune::Layer;
use super::table::PaimonTable;
use crate::columns::ChangeStream;
use crate::error::{Result, error};
use crate::files::orc::TimeCheck;
use crate::merge::{KeyLayout, hides_no_row, only_writes, rank_newest_first};
use crate::range::{FileSlice, LakePart, LakeRef, keys};
use crate::source::lake::{LakeShape, ReadRequest, SortedFile, SplitReader};

pub(super) enum Part {
    Split(DataSplit),
    Slice(FileSlice),
}

pub(super) struct PaimonSplit {
    table: Arc<PaimonTable>,
    part: Part,
    times: TimeCheck,
}

impl Part {
    pub(super) fn new(part: &LakePart) -> Result<Self> {
        match part {
            LakePart::Slice(slice) => Ok(Self::Slice(slice.clone())),
            LakePart::Split(bytes) => DataSplit::deserialize(bytes).map(Self::Split).map_err(|cause| {
                error!(InvalidInput, "`{}` is not a Paimon split: {cause}", keys::LAKE_SPLIT)
            }),
        }
    }

    /// Data lies in `TABLE/KEY=VALUE/.../bucket-N`.
    pub(super) fn table_path(&self) -> Option<&str> {
        let bucket = match self {
            Self::Split(split) => split.bucket_path().trim_end_matches('/'),
            Self::Slice(slice) => slice.path.rsplit_once('/')?.0,
        };
        let (mut folder, _) = bucket.rsplit_once('/').filter(|(_, name)| name.starts_with("bucket-"))?;
        while let Some((parent, _)) = folder.rsplit_once('/').filter(|(_, name)| name.contains('=')) {
            folder = parent;
        }
        Some(folder)
    }
}

impl PaimonSplit {
    pub(super) fn new(table: Arc<PaimonTable>, part: Part, range: &LakeRef) -> Self {
        let times = if range.has_strict_times { TimeCheck::Strict } else { TimeCheck::AsPaimon };
        Self { table, part, times }
    }

    fn split(&self) -> Option<&DataSplit> {
        if let Part::Split(split) = &self.part { Some(split) } else { None }
    }

    /// The split, if several of its files may hold a key.
    fn overlapping_files(&self) -> Option<&DataSplit> {
        self.split().filter(|split| !self.table.shape.key.is_empty() && !split.raw_convertible())
    }

    fn read(&self, request: &ReadRequest, file: DataFile, layer: Layer) -> ChangeStream {
        let ReadRequest { context, columns, views, filter } = request;
        let pruning = filter.clone().map(|filter| prune::pruning_for(&self.table, filter, layer));
        let changes = data_file::read_file(
            &self.table,
            context,
            file,
            columns.clone(),
            views.clone(),
            pruning,
            self.times,
        );
        if options::ignores_deletes(&self.table) {
            Box::new(changes.map(|changes| only_writes(changes?)))
        } else {
            changes
        }
    }
}

impl SplitReader for PaimonSplit {
    fn shape(&self) -> &LakeShape {
        &self.table.shape
    }

    fn bucket(&self) -> Option<i32> {
        self.split().map(DataSplit::bucket)
    }

    fn needs_merge(&self) -> bool {
        self.overlapping_files().is_some() && options::has_sorted_runs(&self.table)
    }

    fn sorted_files(&self, request: &ReadRequest, key: &KeyLayout) -> Result<Option<Vec<SortedFile>>> {
        let Some(split) = self.split().filter(|_| options::has_sorted_runs(&self.table)) else {
            return Ok(None);
        };
        let files = split.data_files();
        let min_keys =
            key.encode(&bounds::key_columns(&self.table, files.iter().map(|file| &file.min_key[..]))?)?;
        let max_keys =
            key.encode(&bounds::key_columns(&self.table, files.iter().map(|file| &file.max_key[..]))?)?;
        let sequences =
            Vec::from_iter(files.iter().map(|file| file.min_sequence_number..=file.max_sequence_number));
        let Some(order) = rank_newest_first(&sequences, &min_keys, &max_keys) else { return Ok(None) };
        let mut sorted = Vec::new();
        for (rank, &index) in order.iter().enumerate() {
            let file = DataFile::of_split(split, index);
            let hides_rows = request.filter.is_some() && !hides_no_row(&order[rank..], &min_keys, &max_keys);
            let layer = if hides_rows { Layer::HidesRows } else { Layer::Lowest };
            sorted.push(SortedFile {
                name: file.name(),
                lower_bound: min_keys.row(index),
                changes: self.read(request, file, layer),
            });
        }
        Ok(Some(sorted))
    }

    fn rows(&self, request: &ReadRequest) -> Result<ChangeStream> {
        if let Some(split) = self.overlapping_files() {
            return merged::read_merged(&self.table, &request.context, split, request.columns.clone());
        }
        let files = match &self.part {
            Part::Slice(slice) => vec![DataFile::of_slice(slice.clone())],
            Part::Split(split) => {
                (0..split.data_files().len()).map(|index| DataFile::of_split(split, index)).collect()
            }
        };
        // All are set up now, so that their footers are asked for at once.
        let streams = Vec::from_iter(files.into_iter().map(|file| self.read(request, file, Layer::Lowest)));
        Ok(Box::new(streams.into_iter().flatten()))
    }
}
