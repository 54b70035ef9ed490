//! Deletion vectors: the positions in a data file of the rows that no longer stand.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use bytes::Buf;
use roaring::{RoaringBitmap, RoaringTreemap};

use crate::error::{Result, bail, error};
use crate::host::Reservation;
use crate::range::Deletions;
use crate::storage::StoredFile;

const MAGIC_32_BIT: [u8; 4] = [0x5e, 0x43, 0xf2, 0xd0];
const MAGIC_64_BIT: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];
const MAX_VECTOR_BYTES: u32 = 1 << 30;

pub(crate) struct DeletionVector {
    positions: RoaringTreemap,
    _memory: Reservation,
}

impl DeletionVector {
    /// It is stored as a length, a magic number and a bitmap, and a checksum of the last two.
    pub(crate) async fn read(file: &StoredFile, place: &Deletions, memory: Reservation) -> Result<Self> {
        let damaged = |what: &str| error!(Corrupt, "{what} at offset {}", place.offset);
        let mut head = file.read(place.offset..place.offset.saturating_add(4)).await?;
        let length = head.get_u32();
        // For a 64-bit vector, Paimon counts the length and the checksum in.
        if ![Some(length), length.checked_add(8)].contains(&Some(place.length)) || length > MAX_VECTOR_BYTES {
            return Err(damaged("there is no vector of the planned length"));
        }
        let mut checksum = file.read(place.offset + 4..place.offset + 8 + u64::from(length)).await?;
        let vector = checksum.split_to(length as usize);
        if crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32IsoHdlc, &vector) != u64::from(checksum.get_u32())
        {
            return Err(damaged("the checksum does not match"));
        }
        let positions =
            parse(&vector).map_err(|error| error.during(format_args!("at offset {}", place.offset)))?;
        Ok(Self { positions, _memory: memory })
    }
    /// A bit for each of the next `count` rows of `positions`, set if it is deleted.
    pub(crate) fn mask(&self, positions: &mut VecDeque<Range<u64>>, count: usize) -> Result<BooleanBuffer> {
        let mut mask = BooleanBufferBuilder::new(count);
        while mask.len() < count {
            let Some(rest) = positions.front_mut() else { bail!(Corrupt, "it has more rows than it says") };
            let (first_bit, start) = (mask.len(), rest.start);
            rest.start = rest.end.min(start + (count - first_bit) as u64);
            mask.append_n((rest.start - start) as usize, false);
            let mut deleted = self.positions.iter();
            deleted.advance_to(start);
            for row in deleted.take_while(|&row| row < rest.start) {
                mask.set_bit(first_bit + (row - start) as usize, true);
            }
            positions.pop_front_if(|rest| rest.is_empty());
        }
        Ok(mask.finish())
    }
}

/// A magic number and a bitmap.
pub(super) fn parse(vector: &[u8]) -> Result<RoaringTreemap> {
    let positions = match vector.split_first_chunk() {
        Some((&MAGIC_32_BIT, bitmap)) => {
            RoaringBitmap::deserialize_from(bitmap).map(|low| RoaringTreemap::from_bitmaps([(0, low)]))
        }
        Some((&MAGIC_64_BIT, bitmaps)) => RoaringTreemap::deserialize_from(bitmaps),
        _ => bail!(Unsupported, "the vector has an unknown magic number"),
    };
    positions.map_err(|cause| error!(Corrupt, "the bitmap is malformed").caused_by(cause))
}
