//! The part of a Paimon table that a lake range reads, in each of the forms that Doris has.

use bytes::Buf;

use super::{Lookup, Properties, StorageOptions, TableRef, keys, parse};
use crate::error::{Result, bail, error};

const JAVA_STREAM_MAGIC: [u8; 4] = [0xac, 0xed, 0, 5];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LakeRef {
    /// Without it, the table is the one whose folder holds the data.
    pub(crate) table_path: Option<String>,
    /// Without it, rows are read in the latest schema.
    pub(crate) schema_id: Option<i64>,
    pub(crate) part: LakePart,
    pub(crate) options: StorageOptions,
    /// Fluss has rows of this part too, so a time that ORC may have shifted is an error.
    pub(crate) has_strict_times: bool,
    /// Set if the storage keys come from a REST catalog: the Fluss table that names that catalog.
    pub(crate) token_for: Option<Box<TableRef>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum LakePart {
    /// The bytes of Paimon's `DataSplit.serialize`.
    Split(Vec<u8>),
    Slice(FileSlice),
}

/// Some bytes of a data file that needs no merge.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FileSlice {
    pub(crate) path: String,
    pub(crate) start: u64,
    /// `None` means to the end of the file.
    pub(crate) length: Option<u64>,
    /// The schema that the file was written in.
    pub(crate) schema_id: i64,
    pub(crate) deletions: Option<Deletions>,
}

/// Where a file's deletion vector is stored.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Deletions {
    pub(crate) path: String,
    pub(crate) offset: u64,
    pub(crate) length: u32,
}

impl LakeRef {
    pub(super) fn parse(properties: &Properties) -> Result<Self> {
        let map = Lookup::new(properties);
        let part = match (map.text(keys::LAKE_SPLIT), map.text(keys::FILE_PATH)) {
            (Some(_), None) => LakePart::Split(without_java_framing(map.base64(keys::LAKE_SPLIT)?)?),
            (None, Some(path)) => LakePart::Slice(FileSlice::parse(path, map)?),
            _ => bail!(
                InvalidInput,
                "a lake range needs exactly one of `{}` and `{}`",
                keys::LAKE_SPLIT,
                keys::FILE_PATH
            ),
        };
        let has_file = matches!(&part, LakePart::Slice(slice) if slice.deletions.is_some());
        let has_vector = map.number(keys::DELETIONS_LENGTH, -1i64)?.is_some_and(|length| length > 0);
        if !has_file && (has_vector || map.text(keys::DELETIONS_PATH).is_some()) {
            bail!(
                InvalidInput,
                "a deletion vector needs both `{}` and `{}`",
                keys::FILE_PATH,
                keys::DELETIONS_PATH
            );
        }
        let token_for = match map.flag(keys::CATALOG_TOKEN)? {
            Some(true) => Some(Box::new(parse::table(map)?)),
            _ => None,
        };
        Ok(Self {
            has_strict_times: map.flag(keys::STRICT_TIMES)?.unwrap_or(false),
            token_for,
            table_path: map.text(keys::LAKE_PATH).map(str::to_owned),
            schema_id: map.number(keys::LAKE_SCHEMA_ID, 0)?,
            part,
            options: StorageOptions::parse(properties),
        })
    }
}

impl FileSlice {
    fn parse(path: &str, map: Lookup<'_>) -> Result<Self> {
        let deletions = |path: &str| -> Result<Deletions> {
            let (offset, length) = (
                map.required_number(keys::DELETIONS_OFFSET, 0)?,
                map.required_number(keys::DELETIONS_LENGTH, 4)?,
            );
            Ok(Deletions { path: path.to_owned(), offset, length })
        };
        Ok(Self {
            path: path.to_owned(),
            start: map.number(keys::FILE_START, 0)?.unwrap_or(0),
            length: map.number(keys::FILE_LENGTH, -1i64)?.and_then(|length| length.try_into().ok()),
            schema_id: map.required_number(keys::FILE_SCHEMA_ID, 0)?,
            deletions: map.text(keys::DELETIONS_PATH).map(deletions).transpose()?,
        })
    }
}

fn without_java_framing(bytes: Vec<u8>) -> Result<Vec<u8>> {
    let Some(stream) = bytes.strip_prefix(&JAVA_STREAM_MAGIC) else { return Ok(bytes) };
    block_data(stream).ok_or_else(|| {
        error!(InvalidInput, "`{}` is a Java object, but not a whole Paimon DataSplit", keys::LAKE_SPLIT)
    })
}

/// Java writes a description of the class, and then the split's own bytes in blocks. The description
/// is only stepped over, and anything that is not a block is refused: no object is ever interpreted.
fn block_data(mut stream: &[u8]) -> Option<Vec<u8>> {
    const NEW_OBJECT_OF_NEW_CLASS: [u8; 2] = [0x73, 0x72];
    const END_OF_CLASS_WITH_NO_PARENT: [u8; 2] = [0x78, 0x70];
    const REFERENCE: u8 = 0x71;
    const STRING: u8 = 0x74;
    const SHORT_BLOCK: u8 = 0x77;
    const END_OF_BLOCKS: u8 = 0x78;
    const LONG_BLOCK: u8 = 0x7a;

    fn text<'a>(stream: &mut &'a [u8]) -> Option<&'a [u8]> {
        let length = stream.try_get_u16().ok()?;
        stream.split_off(..length.into())
    }

    stream = stream.strip_prefix(&NEW_OBJECT_OF_NEW_CLASS)?;
    text(&mut stream).filter(|class| class.ends_with(b".DataSplit"))?;
    let _version_and_flags = stream.split_off(..9)?;
    for _field in 0..stream.try_get_u16().ok()? {
        let has_class_name = matches!(stream.try_get_u8().ok()?, b'L' | b'[');
        text(&mut stream)?;
        if has_class_name {
            match stream.try_get_u8().ok()? {
                STRING => text(&mut stream)?,
                REFERENCE => stream.split_off(..4)?,
                _ => return None,
            };
        }
    }
    stream = stream.strip_prefix(&END_OF_CLASS_WITH_NO_PARENT)?;

    let mut data = Vec::new();
    loop {
        let length = match stream.try_get_u8().ok()? {
            SHORT_BLOCK => stream.try_get_u8().ok()?.into(),
            LONG_BLOCK => stream.try_get_u32().ok()? as usize,
            END_OF_BLOCKS => return stream.is_empty().then_some(data),
            _ => return None,
        };
        data.extend(stream.split_off(..length)?);
    }
}

#[cfg(any(test, feature = "fuzzing"))]
pub(crate) fn fuzz_split_framing(input: &[u8]) {
    assert!(without_java_framing(input.to_vec()).map_or(true, |split| split.len() <= input.len()));
}
