//! One JSON object a line.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, AsArray, Float64Array, MapArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder, make_encoder,
};
use arrow::json::{LineDelimitedWriter, WriterBuilder};
use arrow::util::display::array_value_to_string;

use super::{Buffered, Writer};
use crate::failure::Failure;

pub fn writer(out: Buffered) -> LineDelimitedWriter<Buffered> {
    WriterBuilder::new()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(Lossless))
        .build::<_, LineDelimited>(out)
}

/// For values that are written on their own.
pub fn encoder_options() -> EncoderOptions {
    EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(Lossless))
}

impl Writer for LineDelimitedWriter<Buffered> {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        Ok(LineDelimitedWriter::write(self, batch)?)
    }

    fn finish(&mut self) -> Result<(), Failure> {
        Ok(self.get_mut().flush()?)
    }
}

/// Arrow writes NaN and the infinities as null, and refuses a map whose keys are not text.
/// Both are written as strings instead.
#[derive(Debug)]
struct Lossless;

struct Encode<F>(F);

impl<F: FnMut(usize, &mut Vec<u8>)> Encoder for Encode<F> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        self.0(row, out);
    }
}

impl EncoderFactory for Lossless {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let encoder: Box<dyn Encoder> = match array.as_map_opt() {
            Some(map) if map.key_type() != &DataType::Utf8 => Box::new(map_encoder(field, map, options)?),
            None if array.data_type().is_floating() => {
                let wide: Float64Array = cast(array, &DataType::Float64)?.as_primitive().clone();
                if wide.values().iter().all(|value| value.is_finite()) {
                    return Ok(None);
                }
                let texts = texts(array)?;
                Box::new(Encode(move |row, out: &mut Vec<u8>| {
                    let quote = if wide.value(row).is_finite() { "" } else { "\"" };
                    out.extend([quote, &texts[row], quote].concat().bytes());
                }))
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

fn texts(array: &dyn Array) -> Result<Vec<String>, ArrowError> {
    (0..array.len()).map(|row| array_value_to_string(array, row)).collect()
}

fn map_encoder<'a>(
    field: &'a FieldRef,
    map: &'a MapArray,
    options: &'a EncoderOptions,
) -> Result<impl Encoder + 'a, ArrowError> {
    let keys = texts(map.keys())?;
    let mut values = make_encoder(field, map.values(), options)?;
    Ok(Encode(move |row: usize, out: &mut Vec<u8>| {
        let entries = map.value_offsets()[row] as usize..map.value_offsets()[row + 1] as usize;
        out.push(b'{');
        for entry in entries.clone() {
            out.extend((entry > entries.start).then_some(b','));
            out.extend(format!("{}:", serde_json::Value::from(keys[entry].as_str())).bytes());
            if values.is_null(entry) { out.extend(b"null") } else { values.encode(entry, out) }
        }
        out.push(b'}');
    }))
}
