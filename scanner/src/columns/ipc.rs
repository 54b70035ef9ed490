//! Decodes the Arrow IPC message of a log batch or of a spilled block.
//!
//! Arrow's own reader makes a decompression context for each message and inflates the validity
//! buffer of every column, which Java always writes. On small batches those are most of the work.

use std::io::Read;
use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use arrow::ipc::{self, CompressionType};
use lz4_flex::frame::FrameDecoder;

use super::validate::build_checked;
use crate::error::{Error, Result, bail, error};
use crate::host::{Budget, Context, Reservation};

const CONTINUATION: [u8; 4] = [0xff; 4];
/// The stated length of a buffer that compression did not shrink.
const NOT_COMPRESSED: i64 = -1;
const MAX_BUFFER_BYTES: i64 = 1 << 30;

/// Decodes record batch messages that come without a schema message.
#[derive(Default)]
pub struct IpcDecoder {
    zstd: Option<zstd::bulk::Decompressor<'static>>,
    /// For the largest message so far, unless it was handed over.
    memory: Option<Reservation>,
    decoded_bytes: usize,
    budget: Option<Arc<Budget>>,
}

/// The field nodes and buffers of one message, which list its columns depth first.
struct Walk<'a, Nodes, Buffers> {
    decoder: &'a mut IpcDecoder,
    nodes: Nodes,
    buffers: Buffers,
    body: &'a [u8],
    codec: Option<CompressionType>,
}

fn damaged(what: impl std::fmt::Display) -> Error {
    error!(Corrupt, "its Arrow message is damaged: {what}")
}

impl IpcDecoder {
    /// One that reserves each buffer before it makes it.
    pub(crate) fn counted(context: &Context) -> Self {
        Self {
            memory: Some(context.memory.reservation()),
            budget: Some(context.grants.budget.clone()),
            ..Self::default()
        }
    }

    /// The consumer of the last message counts up to `bytes` of it from here on.
    pub(crate) fn hand_over(&mut self, bytes: usize) {
        if let Some(memory) = &mut self.memory {
            memory.shrink_to(self.decoded_bytes.saturating_sub(bytes));
        }
    }

    fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.decoded_bytes += bytes;
        self.memory.as_mut().map_or(Ok(()), |memory| memory.grow_to(self.decoded_bytes))
    }

    /// Decodes and validates a message of `rows` rows. `columns` gives the type of each column in it,
    /// and whether it is wanted; the others give `None`.
    pub fn decode(
        &mut self,
        message: &[u8],
        columns: &[(DataType, bool)],
        rows: usize,
    ) -> Result<Vec<Option<ArrayRef>>> {
        self.decoded_bytes = 0;
        let split = || {
            let (length, rest) = message.strip_prefix(&CONTINUATION)?.split_first_chunk()?;
            rest.split_at_checked(u32::from_le_bytes(*length) as usize)
        };
        let (metadata, body) = split().ok_or_else(|| damaged("bad framing"))?;
        let header = ipc::root_as_message(metadata).map_err(damaged)?.header_as_record_batch();
        let header = header.ok_or_else(|| damaged("it is not a record batch"))?;
        let mut walk = Walk {
            decoder: self,
            nodes: header.nodes().unwrap_or_default().iter(),
            buffers: header.buffers().unwrap_or_default().iter(),
            body,
            codec: header.compression().map(|compression| compression.codec()),
        };
        let column = |(data_type, wanted): &(DataType, bool)| {
            if !wanted {
                walk.skip(data_type);
                return Ok(None);
            }
            match walk.array(data_type)? {
                data if data.len() == rows => Ok(Some(make_array(data))),
                data => Err(damaged(format_args!("a column has {} rows, not {rows}", data.len()))),
            }
        };
        columns.iter().map(column).collect()
    }

    fn decompress(&mut self, codec: CompressionType, stored: &[u8]) -> Result<Buffer> {
        let (length, compressed) =
            stored.split_first_chunk().ok_or_else(|| damaged("a buffer has no length"))?;
        let length = match i64::from_le_bytes(*length) {
            NOT_COMPRESSED => return self.copy(compressed),
            0 => return Ok(Buffer::from_vec(Vec::<u8>::new())),
            length @ 1..=MAX_BUFFER_BYTES => length as usize,
            length => bail!(Corrupt, "a buffer claims {length} bytes; the limit is 1 GiB"),
        };
        self.reserve(length)?;
        let mut pooled = self.budget.as_ref().and_then(|budget| budget.pooled(length));
        let mut bytes = Vec::with_capacity(if pooled.is_some() { 0 } else { length });
        let written = match (codec, &mut pooled) {
            (CompressionType::ZSTD, Some(block)) => {
                self.zstd.get_or_insert_default().decompress_to_buffer(compressed, block.as_mut())
            }
            (CompressionType::ZSTD, None) => {
                self.zstd.get_or_insert_default().decompress_to_buffer(compressed, &mut bytes)
            }
            (CompressionType::LZ4_FRAME, Some(block)) => {
                FrameDecoder::new(compressed).read_exact(block.as_mut()).map(|()| length)
            }
            (CompressionType::LZ4_FRAME, None) => {
                FrameDecoder::new(compressed).take(length as u64).read_to_end(&mut bytes)
            }
            (other, _) => bail!(Unsupported, "unknown Arrow compression {other:?}"),
        };
        if written.map_err(damaged)? != length {
            return Err(damaged("a buffer is not as long as it claims"));
        }
        Ok(pooled.map_or_else(|| Buffer::from_vec(bytes), |block| block.into_bytes().into()))
    }

    fn copy(&mut self, stored: &[u8]) -> Result<Buffer> {
        self.reserve(stored.len())?;
        let Some(mut block) = self.budget.as_ref().and_then(|budget| budget.pooled(stored.len())) else {
            return Ok(Buffer::from_vec(stored.to_vec()));
        };
        block.as_mut().copy_from_slice(stored);
        Ok(block.into_bytes().into())
    }
}

/// How many buffers follow the validity buffer, and the types of the children.
fn layout(data_type: &DataType) -> (usize, impl Iterator<Item = &DataType>) {
    let (buffers, children) = match data_type {
        DataType::Utf8 | DataType::Binary => (2, &[][..]),
        DataType::List(child) | DataType::Map(child, _) => (1, std::slice::from_ref(child)),
        DataType::Struct(fields) => (0, &fields[..]),
        _ => (1, &[][..]),
    };
    (buffers, children.iter().map(|field| field.data_type()))
}

impl<'a, Nodes, Buffers> Walk<'a, Nodes, Buffers>
where
    Nodes: Iterator<Item = &'a ipc::FieldNode>,
    Buffers: Iterator<Item = &'a ipc::Buffer>,
{
    fn array(&mut self, data_type: &DataType) -> Result<ArrayData> {
        let node = self.nodes.next().ok_or_else(|| damaged("too few columns"))?;
        let length = u32::try_from(node.length()).map_err(damaged)? as usize;
        let validity =
            if node.null_count() > 0 { Some(self.buffer()?) } else { self.buffers.next().and(None) };
        if validity.as_ref().is_some_and(|bits| bits.len() < length.div_ceil(8)) {
            return Err(damaged("a validity buffer is too short"));
        }
        let (buffer_count, children) = layout(data_type);
        let mut buffers = (0..buffer_count).map(|_| self.buffer()).collect::<Result<Vec<_>>>()?;
        if let (DataType::Utf8 | DataType::Binary | DataType::List(_) | DataType::Map(..), [offsets, ..]) =
            (data_type, &mut buffers[..])
        {
            // Arrow's validation panics on part of an offset.
            *offsets = offsets.slice_with_length(0, offsets.len() / 4 * 4);
        }
        let children = children.map(|child| self.array(child)).collect::<Result<_>>()?;
        if length == 0 {
            // Java may write no offsets at all for an empty array.
            return Ok(ArrayData::new_empty(data_type));
        }
        let builder = ArrayData::builder(data_type.clone()).len(length).null_bit_buffer(validity);
        build_checked(builder.buffers(buffers).child_data(children))
    }

    fn skip(&mut self, data_type: &DataType) {
        let (buffer_count, children) = layout(data_type);
        self.nodes.next();
        self.buffers.nth(buffer_count);
        children.for_each(|child| self.skip(child));
    }

    /// Always a copy, so that a batch does not keep the whole fetch alive.
    fn buffer(&mut self) -> Result<Buffer> {
        let stored = self.buffers.next().and_then(|place| {
            let rest = self.body.get(usize::try_from(place.offset()).ok()?..)?;
            rest.get(..usize::try_from(place.length()).ok()?)
        });
        let stored = stored.ok_or_else(|| damaged("a buffer lies outside the body"))?;
        match self.codec {
            Some(codec) if !stored.is_empty() => self.decoder.decompress(codec, stored),
            _ => self.decoder.copy(stored),
        }
    }
}

#[cfg(test)]
mod tests {

    use arrow::array::{Int64Array, ListArray, RecordBatch, StringArray};
    use arrow::datatypes::Int32Type;
    use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
    use proptest::prelude::*;

    use super::*;

    fn sample() -> RecordBatch {
        let lists = (0..50).map(|n| (n % 3 > 0).then_some([Some(n), None]));
        RecordBatch::try_from_iter([
            ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists)) as ArrayRef),
            ("text", Arc::new(StringArray::from_iter((0..50).map(|n| (n % 7 > 0).then_some("süß"))))),
            ("number", Arc::new(Int64Array::from_iter_values(0..50))),
        ])
        .unwrap()
    }

    fn decode(
        codec: Option<CompressionType>,
        wanted: [bool; 3],
        damage: impl Fn(&mut [u8]),
    ) -> Result<Vec<Option<ArrayRef>>> {
        let batch = sample();
        let options = IpcWriteOptions::default().try_with_compression(codec).unwrap();
        let mut writer = StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
        writer.get_mut().clear();
        writer.write(&batch).unwrap();
        damage(writer.get_mut());
        let columns: Vec<_> =
            batch.columns().iter().map(|column| column.data_type().clone()).zip(wanted).collect();
        IpcDecoder::default().decode(writer.get_ref(), &columns, 50)
    }

    fn codecs() -> impl Strategy<Value = Option<CompressionType>> {
        prop::option::of(prop::sample::select(vec![CompressionType::ZSTD, CompressionType::LZ4_FRAME]))
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn wanted_columns_equal_what_arrow_wrote(codec in codecs(), wanted: [bool; 3]) {
            let batch = sample();
            let expected: Vec<_> = batch.columns().iter().zip(wanted).map(|(c, w)| w.then(|| c.clone())).collect();
            prop_assert_eq!(decode(codec, wanted, |_| {}).unwrap(), expected);
        }

        #[test]
        fn damage_gives_an_error_or_valid_arrays(codec in codecs(), at: prop::sample::Index, flip in 1..=255u8) {
            for array in decode(codec, [true; 3], |bytes| *at.get_mut(bytes) ^= flip).into_iter().flatten().flatten() {
                prop_assert!(array.to_data().validate_full().is_ok());
            }
        }
    }
}
