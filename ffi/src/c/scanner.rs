//! The scanner handle, shaped after Doris's table reader.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;
use std::sync::Arc;

use ::scanner::process::Process;
use ::scanner::sync::{Mutex, MutexGuard};
use ::scanner::{Cancellation, Counters, Result, Scanner};
use arrow::array::{Array, StructArray};
use arrow::datatypes::Schema;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

use super::arguments::{LaketailPair, free, invalid, output, properties, required};
use super::error::{LaketailError, status};
use super::host::{LaketailHost, LaketailMemoryFn, memory_observer};

/// Reads ranges of any kind, one after another, on the calling thread. One thread at a time may use
/// it, but `laketail_scanner_cancel` and `laketail_scanner_counters` may be called by any at any time.
pub struct LaketailScanner {
    process: Process,
    scanner: Mutex<Scanner>,
    cancellation: Cancellation,
    counters: Arc<Counters>,
}

/// A total over all of a scanner's ranges so far.
#[repr(C)]
pub struct LaketailCounter {
    /// A static string.
    pub name: *const c_char,
    pub value: u64,
}

fn usable(handle: Option<&LaketailScanner>) -> Result<&LaketailScanner> {
    let handle = required(handle, "scanner")?;
    handle.process.check()?;
    Ok(handle)
}

fn exclusive(handle: Option<&LaketailScanner>) -> Result<MutexGuard<'_, Scanner>> {
    usable(handle)?.scanner.try_lock().ok_or_else(|| invalid("another thread is using the scanner"))
}

/// Makes a scanner. `scan_properties` apply to every range: Doris's `fluss_properties`, and secrets.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laketail_scanner_new(
    host: Option<&LaketailHost>,
    scan_properties: *const LaketailPair,
    property_count: usize,
    out: Option<&mut MaybeUninit<Option<Box<LaketailScanner>>>>,
) -> Option<Box<LaketailError>> {
    status(|| {
        let out = output(out, "out", None)?;
        // SAFETY: the header requires valid pairs.
        let properties = unsafe { properties(scan_properties, property_count, "scan_properties") }?;
        let host = &required(host, "host")?.0;
        let process = host.process();
        process.check()?;
        let scanner = Scanner::new(host, properties);
        let (cancellation, counters) = (scanner.cancellation(), scanner.counters());
        *out =
            Some(Box::new(LaketailScanner { process, scanner: Mutex::new(scanner), cancellation, counters }));
        Ok(())
    })
}

/// As `laketail_host_observe_memory`, for this scanner alone, so that a host can charge its query. A tail
/// that ranges share is charged to the scanner that read it. By the time that `observer` is replaced or
/// the scanner is freed, its changes add up to zero, and it is not called again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laketail_scanner_observe_memory(
    scanner: Option<&LaketailScanner>,
    observer: LaketailMemoryFn,
    context: *mut c_void,
) -> Option<Box<LaketailError>> {
    // SAFETY: the header requires that any thread may call `observer` with this context while the
    // scanner lives, and the scanner drops the closure before it is gone.
    status(|| exclusive(scanner)?.set_memory_observer(unsafe { memory_observer(observer, context) }?))
}

/// Gives the batches of ranges opened from now on this struct schema, whose columns are matched by name.
/// A value that does not fit it is an error. `schema` stays the caller's; null undoes the request.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_scanner_request_schema(
    scanner: Option<&LaketailScanner>,
    schema: Option<&FFI_ArrowSchema>,
) -> Option<Box<LaketailError>> {
    status(|| {
        let import = |schema: &FFI_ArrowSchema| match schema.release {
            Some(_) => {
                Schema::try_from(schema).map(Arc::new).map_err(|cause| invalid(format!("`schema`: {cause}")))
            }
            None => Err(invalid("`schema` is released")),
        };
        exclusive(scanner)?.request_schema(schema.map(import).transpose()?);
        Ok(())
    })
}

/// Leaves any open range and opens `range`, whose keys outrank the scan's. Unless `schema` is null, it
/// gets the schema of the range's batches, and the caller releases it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laketail_scanner_open(
    scanner: Option<&LaketailScanner>,
    range: *const LaketailPair,
    pair_count: usize,
    schema: Option<&mut MaybeUninit<FFI_ArrowSchema>>,
) -> Option<Box<LaketailError>> {
    status(|| {
        let schema = schema.map(|schema| schema.write(FFI_ArrowSchema::empty()));
        let mut scanner = exclusive(scanner)?;
        scanner.close_range();
        // SAFETY: the header requires valid pairs.
        let opened = scanner.open(&unsafe { properties(range, pair_count, "range") }?)?;
        if let Some(schema) = schema {
            *schema = opened.as_ref().try_into()?;
        }
        Ok(())
    })
}

/// Gives the open range's next batch as a struct array, which is never empty. At the end of the range
/// `batch->release` is null. The caller releases a batch, on any thread, and may keep it after the
/// scanner and host are freed. After an error, this fails until another range is opened.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_scanner_next(
    scanner: Option<&LaketailScanner>,
    batch: Option<&mut MaybeUninit<FFI_ArrowArray>>,
) -> Option<Box<LaketailError>> {
    status(|| {
        let out = output(batch, "batch", FFI_ArrowArray::empty())?;
        if let Some(batch) = exclusive(scanner)?.next_batch()? {
            *out = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
        }
        Ok(())
    })
}

/// Sets the most rows in a batch, from the next batch on. The default is 8192.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_scanner_set_batch_rows(
    scanner: Option<&LaketailScanner>,
    rows: usize,
) -> Option<Box<LaketailError>> {
    status(|| {
        exclusive(scanner)?
            .set_batch_rows(NonZeroUsize::new(rows).ok_or_else(|| invalid("`rows` must be at least 1"))?);
        Ok(())
    })
}

/// Stops reading the open range, if there is one, and frees what it holds. The scanner stays usable.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_scanner_close_range(
    scanner: Option<&LaketailScanner>,
) -> Option<Box<LaketailError>> {
    status(|| exclusive(scanner).map(|mut scanner| scanner.close_range()))
}

/// Makes the scanner's current open or next, and every later one, fail with `LAKETAIL_CODE_CANCELLED`.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_scanner_cancel(scanner: Option<&LaketailScanner>) -> Option<Box<LaketailError>> {
    status(|| usable(scanner).map(|handle| handle.cancellation.cancel()))
}

/// Writes up to `capacity` counters, always in the same order, and sets `count` to how many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laketail_scanner_counters(
    scanner: Option<&LaketailScanner>,
    counters: *mut LaketailCounter,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> Option<Box<LaketailError>> {
    status(|| {
        let count = output(count, "count", 0)?;
        let values = usable(scanner)?.counters.values();
        if counters.is_null() && capacity > 0 {
            return Err(invalid("`counters` is null"));
        }
        *count = values.len();
        for (index, (name, value)) in values.take(capacity).enumerate() {
            // SAFETY: the header requires room for `capacity` counters, and `index` is below that.
            unsafe { counters.add(index).write(LaketailCounter { name: name.as_ptr(), value }) };
        }
        Ok(())
    })
}

/// Frees `scanner`. No other call on it may be running.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_scanner_free(scanner: Option<Box<LaketailScanner>>) {
    free(scanner);
}
