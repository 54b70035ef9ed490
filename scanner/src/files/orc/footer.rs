//! Checks a file's footer before `orc-rust` reads it. That crate recurses for ever on a type that
//! contains itself, and allocates whatever block size is claimed.

use std::io::Read;

use bytes::Bytes;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::read_metadata;
use prost::Message;

use super::failure;
use super::pieces::Pieces;
use crate::error::{Result, bail, error};

/// Most footers lie within so many bytes of the end.
const TAIL_BYTES: u64 = 16 << 10;
const MAX_FOOTER_BYTES: u64 = 64 << 20;
/// A block's header has 23 bits for its length.
const MAX_BLOCK_BYTES: u64 = 1 << 23;
const MAX_TYPE_DEPTH: usize = 256;
const STRUCT: i32 = 12;

#[derive(Clone, Message)]
struct PostScript {
    #[prost(uint64, required, tag = "1")]
    footer_length: u64,
    #[prost(int32, tag = "2")]
    compression: i32,
    #[prost(uint64, optional, tag = "3")]
    block_size: Option<u64>,
    #[prost(uint64, required, tag = "5")]
    metadata_length: u64,
}

#[derive(Message)]
struct Footer {
    #[prost(message, repeated, tag = "4")]
    types: Vec<Type>,
}

#[derive(Message)]
struct Type {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(uint32, repeated, tag = "2")]
    subtypes: Vec<u32>,
}

/// A file ends in its footer, its postscript, and one byte with the postscript's length.
pub(super) fn check(file: &Pieces) -> Result<()> {
    let cut_short = || error!(Corrupt, "it is too short for its footer");
    let tail_start = file.size.saturating_sub(TAIL_BYTES);
    let tail = file.get_bytes(tail_start, file.size - tail_start).map_err(failure)?;
    let (&length, rest) = tail.split_last().ok_or_else(cut_short)?;
    let footer_end = rest.len().checked_sub(length.into()).ok_or_else(cut_short)?;
    let postscript = PostScript::decode(&rest[footer_end..]).map_err(failure)?;
    if postscript.block_size() > MAX_BLOCK_BYTES {
        bail!(Corrupt, "it claims blocks of {} bytes", postscript.block_size());
    }
    let stored = match footer_end.checked_sub(postscript.footer_length as usize) {
        Some(start) => tail.slice(start..footer_end),
        None => {
            let start = (tail_start + footer_end as u64).checked_sub(postscript.footer_length);
            file.get_bytes(start.ok_or_else(cut_short)?, postscript.footer_length).map_err(failure)?
        }
    };
    let mut footer = Vec::new();
    let inflated = Decompressor::new(stored, compression(&postscript)?, Vec::new());
    inflated.take(MAX_FOOTER_BYTES).read_to_end(&mut footer).map_err(failure)?;
    if footer.len() as u64 == MAX_FOOTER_BYTES {
        bail!(LimitExceeded, "its footer has 64 MiB or more");
    }
    check_tree(&Footer::decode(&footer[..]).map_err(failure)?.types)
}

/// The crate gives a `Compression` only for a file that it has read, so it is given one without columns.
fn compression(postscript: &PostScript) -> Result<Option<Compression>> {
    if postscript.compression == 0 {
        return Ok(None);
    }
    let footer = Footer { types: vec![Type { kind: STRUCT, subtypes: Vec::new() }] }.encode_to_vec();
    // A block's header is twice its length, plus 1 if it is stored as it is.
    let mut file = vec![footer.len() as u8 * 2 + 1, 0, 0];
    file.extend(footer);
    let postscript =
        PostScript { footer_length: file.len() as u64, metadata_length: 0, ..postscript.clone() };
    file.extend(postscript.encode_to_vec());
    file.push(postscript.encoded_len() as u8);
    Ok(read_metadata(&mut Bytes::from(file)).map_err(failure)?.compression())
}

/// ORC numbers types from the root down, so each comes after its one parent.
fn check_tree(types: &[Type]) -> Result<()> {
    let mut depths = vec![0; types.len()];
    for (parent, Type { subtypes, .. }) in types.iter().enumerate() {
        for child in subtypes.iter().map(|&child| child as usize) {
            if child <= parent || depths.get(child) != Some(&0) {
                bail!(Corrupt, "its types do not form a tree");
            }
            depths[child] = depths[parent] + 1;
            if depths[child] > MAX_TYPE_DEPTH {
                bail!(LimitExceeded, "its types are nested more than {MAX_TYPE_DEPTH} deep");
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tree_of_types_passes() {
        let passes = |children: &[&[u32]]| {
            let types = children.iter().map(|subtypes| Type { kind: STRUCT, subtypes: subtypes.to_vec() });
            check_tree(&Vec::from_iter(types)).is_ok()
        };
        assert!(passes(&[&[1, 3], &[2], &[], &[]]));
        assert!(!passes(&[&[0]]));
        assert!(!passes(&[&[1], &[0]]));
        assert!(!passes(&[&[1, 1], &[]]));
        assert!(!passes(&[&[2], &[]]));
    }
}
