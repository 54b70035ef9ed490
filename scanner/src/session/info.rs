//! `GetInfo`.

use std::sync::Arc;

use adbc_core::constants::*;
use adbc_core::schemas::GET_INFO_SCHEMA;
use arrow::array::{
    ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray, UInt32Array, UnionArray, new_empty_array,
};
use arrow::datatypes::DataType;

use crate::error::{Result, bail};

/// Doris treats a vendor named like `doris` and a driver named like `flight` in ways of their own.
const TEXTS: [(u32, &str); 4] = [
    (ADBC_INFO_VENDOR_NAME, "Apache Fluss"),
    (ADBC_INFO_DRIVER_NAME, "laketail"),
    (ADBC_INFO_DRIVER_VERSION, env!("CARGO_PKG_VERSION")),
    (ADBC_INFO_DRIVER_ARROW_VERSION, arrow::ARROW_VERSION),
];
const FLAGS: [(u32, bool); 2] = [(ADBC_INFO_VENDOR_SQL, true), (ADBC_INFO_VENDOR_SUBSTRAIT, false)];
const NUMBERS: [(u32, i64); 1] = [(ADBC_INFO_DRIVER_ADBC_VERSION, ADBC_VERSION_1_1_0 as i64)];

/// Codes that are not known are left out.
pub(super) fn info(wanted: Option<&[u32]>) -> Result<RecordBatch> {
    let DataType::Union(fields, _) = GET_INFO_SCHEMA.field(1).data_type() else {
        bail!(Internal, "ADBC's info is not a union");
    };
    // The union's first three members, each with every value; a row only points at one.
    let codes: [&[u32]; 3] =
        [&TEXTS.map(|(code, _)| code), &FLAGS.map(|(code, _)| code), &NUMBERS.map(|(code, _)| code)];
    let mut members: Vec<ArrayRef> = vec![
        Arc::new(StringArray::from_iter_values(TEXTS.map(|(_, text)| text))),
        Arc::new(BooleanArray::from(FLAGS.map(|(_, flag)| flag).to_vec())),
        Arc::new(Int64Array::from_iter_values(NUMBERS.map(|(_, number)| number))),
    ];
    members.extend(fields.iter().skip(members.len()).map(|(_, field)| new_empty_array(field.data_type())));
    let rows = (0..)
        .zip(codes)
        .flat_map(|(member, codes)| (0..).zip(codes).map(move |(at, code)| (*code, member, at)));
    let (names, kinds, offsets): (Vec<u32>, Vec<i8>, Vec<i32>) =
        rows.filter(|(code, ..)| wanted.is_none_or(|wanted| wanted.contains(code))).collect();
    let values = UnionArray::try_new(fields.clone(), kinds.into(), Some(offsets.into()), members)?;
    Ok(RecordBatch::try_new(
        GET_INFO_SCHEMA.clone(),
        vec![Arc::new(UInt32Array::from(names)), Arc::new(values)],
    )?)
}
