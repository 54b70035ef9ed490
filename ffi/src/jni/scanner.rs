//! Scanners that hand over Arrow through the C data interface.

use std::num::NonZeroUsize;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use ::jni::sys::{jint, jlong};
use ::scanner::sync::Mutex;
use ::scanner::{Counters, Error, ErrorKind, Host, Scanner};
use arrow::array::{Array, ArrayData};
use arrow::buffer::Buffer;
use arrow::datatypes::Schema;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

use super::call::{Result, invalid, natives};
use super::handles;
use super::strings::{Pairs, pairs, properties};

struct Shared {
    scanner: Mutex<Scanner>,
    counters: Arc<Counters>,
}

fn shared(handle: jlong) -> Result<Arc<Shared>> {
    handles::get(handle, "scanner")
}

pub(super) fn batch_rows(rows: jint) -> Result<NonZeroUsize> {
    let positive = usize::try_from(rows).ok().and_then(NonZeroUsize::new);
    positive.ok_or_else(|| invalid(format!("a batch must have room for at least 1 row, not {rows}")))
}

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

natives! {
    fn newScanner(env, host: jlong, scan_properties: Pairs<'local>) -> jlong {
        let scanner = Scanner::new(&*handles::get::<Host>(host, "host")?, properties(env, &scan_properties)?);
        let (cancellation, counters) = (scanner.cancellation(), scanner.counters());
        Ok(handles::add(Shared { scanner: Mutex::new(scanner), counters }, Some(cancellation)))
    }

    fn requestSchema(_env, handle: jlong, schema: jlong) -> () {
        // SAFETY: the Java class `Scanner` passes 0, or a schema that it has exported and releases afterwards.
        let schema = unsafe { with_exposed_provenance_mut::<FFI_ArrowSchema>(schema as usize).as_ref() };
        let schema = schema.map(Schema::try_from).transpose();
        let schema = schema.map_err(|cause| invalid(format!("`schema`: {cause}")))?;
        shared(handle)?.scanner.lock().request_schema(schema.map(Arc::new));
        Ok(())
    }

    fn open(env, handle: jlong, range: Pairs<'local>, schema: jlong) -> () {
        let opened = shared(handle)?.scanner.lock().open(&properties(env, &range)?)?;
        // SAFETY: the Java class `Scanner` passes an empty ArrowSchema of its own.
        unsafe { export_schema(&opened, schema) }
    }

    /// The number of rows, or 0 at the end. Each column is exported alone, and becomes a vector of its own.
    fn next(_env, handle: jlong, arrays: jlong, count: jint, headroom: jlong) -> jint {
        let shared = shared(handle)?;
        let mut scanner = shared.scanner.lock();
        let Some(batch) = scanner.next_batch()? else { return Ok(0) };
        let columns: Vec<ArrayData> = batch.columns().iter().map(Array::to_data).collect();
        // Arrow's Java library leaks a column that its allocator refuses midway.
        let bytes: usize = columns.iter().map(most_imported_bytes).sum();
        if bytes as jlong > headroom {
            scanner.close_range();
            let message = format!("a batch may need {bytes} bytes, and the allocator has room for {headroom}");
            return Err(Error::new(ErrorKind::LimitExceeded, message).into());
        }
        assert_eq!(columns.len(), count as usize, "Java has the open range's schema");
        let arrays = with_exposed_provenance_mut::<FFI_ArrowArray>(arrays as usize);
        for (index, column) in columns.iter().enumerate() {
            // SAFETY: the Java class `Scanner` passes `count` empty ArrowArrays, and `index` is below that.
            unsafe { arrays.add(index).write(FFI_ArrowArray::new(column)) };
        }
        Ok(batch.num_rows() as jint)
    }

    fn setBatchRows(_env, handle: jlong, rows: jint) -> () {
        shared(handle)?.scanner.lock().set_batch_rows(batch_rows(rows)?);
        Ok(())
    }

    fn closeRange(_env, handle: jlong) -> () {
        shared(handle)?.scanner.lock().close_range();
        Ok(())
    }

    fn counters(env, handle: jlong) -> Pairs<'local> {
        pairs(env, shared(handle)?.counters.values().map(|(name, value)| (name.to_string_lossy(), value)))
    }
}
