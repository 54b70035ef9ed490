//! Checks the lengths in Parquet's metadata before the `parquet` crate reads it.
//!
//! That crate allocates what a list claims to hold, and a failed allocation ends the process.

use bytes::Buf;
use parquet::file::metadata::{ColumnChunkMetaData, FooterTail, ParquetMetaData};
use parquet::file::reader::ChunkReader;
use prost::encoding::decode_varint;

use crate::error::{Result, bail};

const MAX_METADATA_BYTES: u64 = 256 << 20;
const MAX_DEPTH: usize = 16;
const STRUCT: u8 = 12;

pub(super) fn check_footer(file: &impl ChunkReader) -> Result<()> {
    let Some(end) = file.len().checked_sub(8) else { bail!(Corrupt, "it has no footer") };
    let length = FooterTail::try_from(&file.get_bytes(end, 8)?[..])?.metadata_length() as u64;
    check(file, end.wrapping_sub(length), length)
}

pub(super) fn check_page_index(file: &impl ChunkReader, metadata: &ParquetMetaData) -> Result<()> {
    let places = |chunk: &ColumnChunkMetaData| {
        [
            chunk.column_index_offset().zip(chunk.column_index_length()),
            chunk.offset_index_offset().zip(chunk.offset_index_length()),
        ]
    };
    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    let places: Vec<_> =
        chunks.flat_map(places).flatten().map(|(start, length)| (start as u64, length as u64)).collect();
    let Some(first) = places.iter().map(|(start, _)| *start).min() else { return Ok(()) };
    // They lie together at the end of the file, so one read gets them all.
    let all = read(file, first, file.len().wrapping_sub(first))?;
    places.into_iter().try_for_each(|(start, length)| check(&all, start - first, length))
}

fn read(file: &impl ChunkReader, start: u64, length: u64) -> Result<bytes::Bytes> {
    if length > MAX_METADATA_BYTES || start.checked_add(length).is_none_or(|end| end > file.len()) {
        bail!(Corrupt, "its metadata lies outside it, or is over 256 MiB");
    }
    Ok(file.get_bytes(start, length as usize)?)
}

fn check(file: &impl ChunkReader, start: u64, length: u64) -> Result<()> {
    let mut rest = &read(file, start, length)?[..];
    if skip(&mut rest, STRUCT, 0).is_none() || !rest.is_empty() {
        bail!(Corrupt, "its metadata is damaged");
    }
    Ok(())
}

/// Steps over one value of Thrift's compact protocol. Every value takes at least a byte.
fn skip(bytes: &mut &[u8], kind: u8, depth: usize) -> Option<()> {
    let length = match kind {
        _ if depth > MAX_DEPTH => return None,
        1..=3 => 1,
        4..=6 => decode_varint(bytes).ok().map(|_| 0)?,
        7 => 8,
        8 => decode_varint(bytes).ok()? as usize,
        9 | 10 => {
            let header = bytes.try_get_u8().ok()?;
            let count = if header >> 4 == 15 { decode_varint(bytes).ok()? } else { (header >> 4).into() };
            return (0..count).try_for_each(|_| skip(bytes, header & 15, depth + 1));
        }
        STRUCT => loop {
            let header @ 1.. = bytes.try_get_u8().ok()? else { break 0 };
            if header >> 4 == 0 {
                decode_varint(bytes).ok()?;
            }
            // A boolean field has its value in its type.
            if !matches!(header & 15, 1 | 2) {
                skip(bytes, header & 15, depth + 1)?;
            }
        },
        _ => return None,
    };
    bytes.split_off(..length).map(drop)
}

#[cfg(any(test, feature = "fuzzing"))]
pub(crate) fn fuzz(input: &[u8]) {
    let mut rest = input;
    assert!(skip(&mut rest, STRUCT, 0).is_none() || rest.len() < input.len());
}
