//! Scanners that hand over Arrow through the C data interface.

use std::num::NonZeroUsize;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use ::jni::sys::{jint, jlong};
use ::scanner::sync::Mutex;
use ::scanner::{Counters, Host, Scanner};
use arrow::datatypes::Schema;
use arrow::ffi::FFI_ArrowSchema;

use super::call::{Result, invalid, natives};
use super::export::{export_columns, export_schema};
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

    /// The number of rows, or 0 at the end.
    fn next(_env, handle: jlong, arrays: jlong, count: jint, headroom: jlong) -> jint {
        let shared = shared(handle)?;
        let mut scanner = shared.scanner.lock();
        let Some(batch) = scanner.next_batch()? else { return Ok(0) };
        // SAFETY: the Java class `Scanner` passes `count` empty ArrowArrays of its own.
        let exported = unsafe { export_columns(&batch, arrays, count, headroom) };
        if exported.is_err() {
            scanner.close_range();
        }
        exported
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
