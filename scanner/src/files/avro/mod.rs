//! Reads an Avro file a block at a time. The `paimon` crate holds a whole file as objects, loses the
//! fields of a ROW column that starts with a null, and reorders maps.

mod column;

use std::collections::{HashMap, VecDeque};
use std::io::Read;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use bytes::Bytes;

use self::column::{ColumnBuilder, long};
use super::{MAX_BATCH_ROWS, Slice};
use crate::columns::batch;
use crate::error::{Error, Result, bail, error};
use crate::host::{Context, Reservation};
use crate::storage::{SequentialReader, StoredFile};

const MAGIC: &[u8] = b"Obj\x01";
const MARKER_BYTES: u64 = 16;
/// How much of a block is reserved and inflated at a time.
const INFLATE_STEP: usize = 256 << 10;

fn damaged(what: impl std::fmt::Display) -> Error {
    error!(Corrupt, "it is not a whole Avro file: {what}")
}

/// The file's bytes, from front to back.
struct Input {
    bytes: SequentialReader,
    position: u64,
    size: u64,
}

impl Input {
    fn take(&mut self, length: u64) -> Result<Bytes> {
        if length > self.size - self.position {
            return Err(damaged("it points past its own end"));
        }
        self.position += length;
        self.bytes.read(self.position - length..self.position)
    }

    fn long(&mut self) -> Result<i64> {
        let mut varint = Vec::new();
        while varint.len() < 10 && varint.last().is_none_or(|last| last & 0x80 != 0) {
            varint.push(self.take(1)?[0]);
        }
        long(&mut &varint[..]).ok_or_else(|| damaged("a number is too long"))
    }

    fn sized(&mut self) -> Result<Bytes> {
        let length = self.long()?;
        self.take(length.cast_unsigned())
    }

    fn metadata(&mut self) -> Result<HashMap<Bytes, Bytes>> {
        let mut entries = HashMap::new();
        loop {
            let count = self.long()?;
            if count == 0 {
                return Ok(entries);
            } else if count < 0 {
                let _bytes = self.long()?;
            }
            for _ in 0..count.unsigned_abs() {
                entries.insert(self.sized()?, self.sized()?);
            }
        }
    }
}

struct Blocks {
    context: Context,
    input: Input,
    codec: Bytes,
    marker: Bytes,
    /// Every field of a record, with its name.
    fields: Vec<(String, ColumnBuilder)>,
    schema: SchemaRef,
    rows_left: u64,
}

/// The whole file, which must have `file_rows` rows. `columns` have the types that they were written in.
pub(crate) fn read(
    context: &Context,
    file: StoredFile,
    size: u64,
    columns: Schema,
    file_rows: u64,
) -> Result<Slice> {
    let mut input = Input { bytes: SequentialReader::new(context, file, 0..size), position: 0, size };
    if input.take(MAGIC.len() as u64)? != MAGIC {
        return Err(damaged("it does not start as one"));
    }
    let mut metadata = input.metadata()?;
    let schema = metadata.get(&b"avro.schema"[..]).ok_or_else(|| damaged("it has no schema"))?;
    let fields = ColumnBuilder::for_fields(&serde_json::from_slice(schema).map_err(damaged)?);
    let mut blocks = Blocks {
        context: context.clone(),
        codec: metadata.remove(&b"avro.codec"[..]).unwrap_or_else(|| "null".into()),
        marker: input.take(MARKER_BYTES)?,
        input,
        fields: fields
            .ok_or_else(|| error!(Unsupported, "its Avro schema has a type that Paimon does not write"))?,
        schema: Arc::new(columns),
        rows_left: file_rows,
    };
    let batches = Box::new(std::iter::from_fn(move || blocks.next_batch().transpose()));
    Ok(Slice { batches, positions: VecDeque::from_iter(Some(0..u64::MAX)), file_rows })
}

impl Blocks {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let miscounted = || error!(Corrupt, "it has another number of rows than its manifest says");
        let full_bytes = self.context.grants.budget.batch_bytes();
        let mut memory = self.context.memory.reservation();
        let (mut rows, mut bytes) = (0, 0);
        while self.input.position < self.input.size && rows < MAX_BATCH_ROWS && bytes < full_bytes {
            self.context.check_cancelled()?;
            let count = self.input.long()?.cast_unsigned();
            self.rows_left = self.rows_left.checked_sub(count).ok_or_else(miscounted)?;
            let mut block_memory = self.context.memory.reservation();
            let block = self.next_block(&mut block_memory)?;
            rows += count as usize;
            // A value takes at least a byte in a block, and at most eight more in a column.
            bytes += block.len() + 8 * block.len().min(count as usize * self.fields.len());
            memory.grow_to(2 * bytes)?;
            let mut rest = &block[..];
            for _ in 0..count {
                let row = self.fields.iter_mut().try_for_each(|(_, column)| column.push(&mut rest));
                row.ok_or_else(|| damaged("a record does not fit its block"))?;
            }
        }
        if rows == 0 {
            return if self.rows_left == 0 { Ok(None) } else { Err(miscounted()) };
        }
        let mut columns = Vec::new();
        for field in self.schema.fields() {
            let name = field.name();
            let stored = self.fields.iter_mut().find(|(stored, _)| stored == name);
            let (_, column) = stored.ok_or_else(|| error!(Corrupt, "it has no column `{name}`"))?;
            columns.push(
                column
                    .finish(field.data_type())
                    .map_err(|error| error.during(format_args!("column `{name}`")))?,
            );
        }
        self.fields.iter_mut().for_each(|(_, column)| column.clear());
        batch(self.schema.clone(), columns, rows).map(Some)
    }

    fn next_block(&mut self, memory: &mut Reservation) -> Result<Bytes> {
        let length = self.input.long()?.cast_unsigned();
        let stored_bytes = length.min(self.input.size) as usize;
        memory.grow_to(stored_bytes)?;
        let stored = self.input.take(length)?;
        if self.input.take(MARKER_BYTES)? != self.marker {
            return Err(damaged("a block does not end with the file's marker"));
        }
        let mut inflater: Box<dyn Read + '_> = match &self.codec[..] {
            b"null" => return Ok(stored),
            b"snappy" => return unsnap(&stored, memory),
            b"zstandard" => Box::new(zstd::Decoder::with_buffer(&stored[..]).map_err(damaged)?),
            b"deflate" => Box::new(flate2::bufread::DeflateDecoder::new(&stored[..])),
            other => {
                bail!(Unsupported, "its Avro codec `{}` is not supported", String::from_utf8_lossy(other))
            }
        };
        let mut block = Vec::new();
        loop {
            memory.grow_to(stored_bytes + block.len() + INFLATE_STEP)?;
            if (&mut inflater).take(INFLATE_STEP as u64).read_to_end(&mut block).map_err(damaged)?
                < INFLATE_STEP
            {
                return Ok(block.into());
            }
        }
    }
}

/// A Snappy block ends with a checksum of what it holds.
fn unsnap(stored: &[u8], memory: &mut Reservation) -> Result<Bytes> {
    let (compressed, checksum) =
        stored.split_last_chunk().ok_or_else(|| damaged("a block has no checksum"))?;
    memory.grow_to(stored.len() + snap::raw::decompress_len(compressed).map_err(damaged)?)?;
    let block = snap::raw::Decoder::new().decompress_vec(compressed).map_err(damaged)?;
    if crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32IsoHdlc, &block)
        != u64::from(u32::from_be_bytes(*checksum))
    {
        return Err(damaged("a block's checksum does not match"));
    }
    Ok(block.into())
}
