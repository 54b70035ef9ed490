//! Finds the data blocks of one of RocksDB's table files.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;

use super::block::{Block, Decompressor, damaged, handle};
use crate::error::{Result, bail};
use crate::storage::StoredFile;

const FOOTER_BYTES: u64 = 53;
const MAGIC: u64 = 0x88e2_41b7_85f4_cff7;
const CRC32C: u8 = 1;
const FORMAT_VERSIONS: std::ops::RangeInclusive<u32> = 2..=5;

pub(super) struct Sst {
    pub(super) file: StoredFile,
    /// Where each data block is stored, in key order.
    pub(super) blocks: Vec<Range<u64>>,
    /// Read here, where many files are opened at once. The rest is not touched until its keys are due.
    pub(super) first_block: Bytes,
}

impl Sst {
    pub(super) async fn open(file: StoredFile) -> Result<Self> {
        let read = async {
            let blocks = data_blocks(&file).await?;
            let first_block = match blocks.first() {
                Some(place) => file.read(place.clone()).await?,
                None => Bytes::new(),
            };
            Result::<_>::Ok((blocks, first_block))
        };
        let (blocks, first_block) =
            read.await.map_err(|error| error.during(format_args!("the file {}", file.path)))?;
        Ok(Self { file, blocks, first_block })
    }
}

async fn data_blocks(file: &StoredFile) -> Result<Vec<Range<u64>>> {
    let size = file.size().await?;
    let footer =
        file.read(size.checked_sub(FOOTER_BYTES).ok_or_else(|| damaged("it has no footer"))?..size).await?;
    let (mut handles, version, magic) = (&footer[1..41], &footer[41..45], &footer[45..]);
    if magic != MAGIC.to_le_bytes() {
        return Err(damaged("it does not end as a RocksDB table does"));
    }
    if footer[0] != CRC32C || !FORMAT_VERSIONS.into_iter().any(|known| version == known.to_le_bytes()) {
        bail!(
            Unsupported,
            "its RocksDB format version {} with checksum type {} is not supported",
            version[0],
            footer[0]
        );
    }
    let (Some(meta_index), Some(index)) = (handle(&mut handles), handle(&mut handles)) else {
        return Err(damaged("bad footer"));
    };

    let meta_blocks = entries(read_block(file, meta_index).await?)?;
    // Fluss uses neither. Rows would be wrong or unreadable if they were overlooked.
    if let Some(name) = ["rocksdb.range_del", "rocksdb.compression_dict"]
        .iter()
        .find(|name| meta_blocks.contains_key(name.as_bytes()))
    {
        bail!(Unsupported, "it has a {name} block");
    }
    let properties = meta_blocks.get(&b"rocksdb.properties"[..]).and_then(|place| handle(&mut &place[..]));
    let properties =
        entries(read_block(file, properties.ok_or_else(|| damaged("it has no properties"))?).await?)?;
    let is_set =
        |name: &str| properties.get(name.as_bytes()).is_some_and(|value| value.iter().any(|&byte| byte != 0));
    if is_set("rocksdb.block.based.table.index.type") {
        bail!(Unsupported, "its index is not a plain binary-search one");
    }
    let blocks = read_block(file, index).await?.index_entries(is_set("rocksdb.index.value.is.delta.encoded"));
    blocks.ok_or_else(|| damaged("bad index"))
}

async fn read_block(file: &StoredFile, place: Range<u64>) -> Result<Block> {
    let (stored, mut block) = (file.read(place).await?, Block::default());
    block.load(&stored, &mut Decompressor::default())?;
    Ok(block)
}

fn entries(mut block: Block) -> Result<HashMap<Vec<u8>, Vec<u8>>> {
    let mut entries = HashMap::new();
    while block.advance()? {
        entries.insert(block.key.clone(), block.value().to_vec());
    }
    Ok(entries)
}
