//! Room on disk. All runs of a host share a file, so that they take next to none of its descriptors.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use super::file::SpillFile;
use crate::error::Result;
use crate::sync::Mutex;

/// After this much a new file is started, so that the old one can be closed some day.
const FILE_BYTES: u64 = 16 << 30;
/// A run's extents double from the first size to the second. Both are multiples of a disk's block.
const EXTENT_BYTES: Range<u64> = 64 << 10..16 << 20;

/// Its file is closed when no run is left in it.
pub(crate) struct SpillSpace {
    folder: PathBuf,
    current: Mutex<Weak<SpillFile>>,
}

/// A stretch of a file, whose room is given back on drop.
struct Extent {
    file: Arc<SpillFile>,
    bytes: Range<u64>,
}

/// Where a block lies.
pub(super) struct Place {
    extent: Arc<Extent>,
    offset: u64,
    pub(super) length: usize,
    checksum: u32,
}

impl SpillSpace {
    pub(crate) fn new(folder: &Path) -> Arc<Self> {
        Arc::new(Self { folder: folder.to_owned(), current: Mutex::default() })
    }

    /// Writes a run's next block, behind its `last` one if there is room.
    pub(super) fn append(&self, last: Option<&Place>, block: &[u8]) -> Result<Place> {
        let length = block.len() as u64;
        let (extent, offset) = match last {
            Some(last) if last.end() + length <= last.extent.bytes.end => (last.extent.clone(), last.end()),
            _ => {
                let doubled = last.map_or(0, |last| 2 * (last.extent.bytes.end - last.extent.bytes.start));
                let extent = self
                    .claim(doubled.min(EXTENT_BYTES.end).max(length).next_multiple_of(EXTENT_BYTES.start))?;
                let start = extent.bytes.start;
                (Arc::new(extent), start)
            }
        };
        extent.file.write(offset, block)?;
        Ok(Place { extent, offset, length: block.len(), checksum: crc_fast::crc32_iscsi(block) })
    }

    fn claim(&self, length: u64) -> Result<Extent> {
        let mut current = self.current.lock();
        let file = match current.upgrade().filter(|file| file.claimed() < FILE_BYTES) {
            Some(file) => file,
            None => Arc::new(SpillFile::create(&self.folder)?),
        };
        *current = Arc::downgrade(&file);
        Ok(Extent { bytes: file.claim(length), file })
    }
}

impl Place {
    fn end(&self) -> u64 {
        self.offset + self.length as u64
    }

    pub(super) fn read(&self) -> Result<Vec<u8>> {
        self.extent.file.read(self.offset, self.length, self.checksum)
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.file.discard(&self.bytes);
    }
}
