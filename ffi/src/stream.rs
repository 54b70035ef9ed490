//! An Arrow C stream whose every callback is guarded.

use std::ffi::{CString, c_char, c_int};

use arrow::array::{Array, StructArray};
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow::ffi_stream::FFI_ArrowArrayStream;
use scanner::{ErrorKind, Result, Rows};

use crate::arguments::{c_string, free, present};
use crate::guard::guard;

struct Stream {
    rows: Rows,
    /// Kept, so that a failed stream can never pass for a finished one.
    failure: Option<(c_int, CString)>,
}

pub(crate) fn of(rows: Rows) -> FFI_ArrowArrayStream {
    FFI_ArrowArrayStream {
        private_data: Box::into_raw(Box::new(Stream { rows, failure: None })).cast(),
        get_schema: Some(get_schema),
        get_next: Some(get_next),
        get_last_error: Some(get_last_error),
        release: Some(release),
    }
}

/// # Safety
/// `out` is null or valid for writing.
pub(crate) unsafe fn export(
    out: *mut FFI_ArrowArrayStream,
    open: impl FnOnce() -> Result<Rows>,
) -> Result<()> {
    let out = present(out, "out")?;
    let stream = of(open()?);
    // SAFETY: by the caller's promise.
    unsafe { out.write(stream) };
    Ok(())
}

/// # Safety
/// `stream` is from [`of`] and not released, no other call uses it, and `out` is null or valid for writing.
unsafe fn answer<T>(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut T,
    make: fn(&mut Rows) -> Result<T>,
) -> c_int {
    // SAFETY: by the caller's promise.
    let Stream { rows, failure } = unsafe { &mut *(*stream).private_data.cast() };
    if failure.is_none() {
        let outcome = guard(|| {
            let (out, made) = (present(out, "out")?, make(rows)?);
            // SAFETY: by the caller's promise.
            unsafe { out.write(made) };
            Ok(())
        });
        if let Err(error) = outcome {
            let code = if error.kind() == ErrorKind::Cancelled { libc::ECANCELED } else { libc::EIO };
            *failure = Some((code, c_string(&error.to_string())));
        }
    }
    failure.as_ref().map_or(0, |(code, _)| *code)
}

unsafe extern "C" fn get_schema(stream: *mut FFI_ArrowArrayStream, out: *mut FFI_ArrowSchema) -> c_int {
    // SAFETY: Arrow's stream interface promises what `answer` needs.
    unsafe { answer(stream, out, |rows| Ok(rows.schema().as_ref().try_into()?)) }
}

unsafe extern "C" fn get_next(stream: *mut FFI_ArrowArrayStream, out: *mut FFI_ArrowArray) -> c_int {
    let next = |rows: &mut Rows| {
        let batch = rows.next().transpose()?.map(|batch| StructArray::from(batch).into_data());
        Ok(batch.as_ref().map_or_else(FFI_ArrowArray::empty, FFI_ArrowArray::new))
    };
    // SAFETY: Arrow's stream interface promises what `answer` needs.
    unsafe { answer(stream, out, next) }
}

unsafe extern "C" fn get_last_error(stream: *mut FFI_ArrowArrayStream) -> *const c_char {
    // SAFETY: the stream is from `of` and not released.
    let stream = unsafe { &*(*stream).private_data.cast::<Stream>() };
    stream.failure.as_ref().map_or(std::ptr::null(), |(_, message)| message.as_ptr())
}

unsafe extern "C" fn release(stream: *mut FFI_ArrowArrayStream) {
    // SAFETY: this is called once, on a stream from `of`, whose private data is the box made there.
    free(Some(unsafe {
        (*stream).release = None;
        Box::from_raw((*stream).private_data.cast::<Stream>())
    }));
}
