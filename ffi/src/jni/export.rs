//! Hands schemas and batches to Java through the Arrow C data interface.

use std::ptr::with_exposed_provenance_mut;

use ::jni::sys::{jint, jlong};
use ::scanner::{Error, ErrorKind};
use arrow::array::{Array, ArrayData, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::Schema;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

use super::call::Result;

/// # Safety
/// `address` is that of an ArrowSchema that holds nothing and that no other thread uses.
pub(super) unsafe fn export_schema(schema: &Schema, address: jlong) -> Result<()> {
    let exported = FFI_ArrowSchema::try_from(schema)?;
    // SAFETY: writable by the caller's promise.
    unsafe { with_exposed_provenance_mut::<FFI_ArrowSchema>(address as usize).write(exported) };
    Ok(())
}

/// Java makes a validity buffer where there is none, and rounds its size up to a power of two.
fn most_imported_bytes(data: &ArrayData) -> usize {
    const STRUCTS: usize = 256;
    let own: usize = data.buffers().iter().map(Buffer::len).sum();
    STRUCTS + data.len() / 4 + own + data.child_data().iter().map(most_imported_bytes).sum::<usize>()
}

/// Each column is exported alone, and becomes a vector of its own. Returns the number of rows.
///
/// # Safety
/// `arrays` is the address of `count` ArrowArrays that hold nothing and that no other thread uses.
pub(super) unsafe fn export_columns(
    batch: &RecordBatch,
    arrays: jlong,
    count: jint,
    headroom: jlong,
) -> Result<jint> {
    let columns: Vec<ArrayData> = batch.columns().iter().map(Array::to_data).collect();
    // Arrow's Java library leaks a column that its allocator refuses midway.
    let bytes: usize = columns.iter().map(most_imported_bytes).sum();
    if bytes as jlong > headroom {
        let message = format!("a batch may need {bytes} bytes, and the allocator has room for {headroom}");
        return Err(Error::new(ErrorKind::LimitExceeded, message).into());
    }
    assert_eq!(columns.len(), count as usize, "Java has the batch's schema");
    let arrays = with_exposed_provenance_mut::<FFI_ArrowArray>(arrays as usize);
    for (index, column) in columns.iter().enumerate() {
        // SAFETY: writable by the caller's promise, as `index` is below `count`.
        unsafe { arrays.add(index).write(FFI_ArrowArray::new(column)) };
    }
    Ok(batch.num_rows() as jint)
}
