//! A driver's Arrow stream, with every batch aligned and validated.

use std::sync::{Arc, Weak};

use arrow::array::{RecordBatch, make_array};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow::ffi_stream::FFI_ArrowArrayStream;

use super::calls::message;
use super::handoff::Handoff;
use crate::columns::{batch, validate};
use crate::error::{Result, bail, error};
use crate::process::Process;

/// Arrow's own stream reader panics if a failed stream has no message, and checks nothing.
pub(super) struct Stream {
    raw: Box<FFI_ArrowArrayStream>,
    pub(super) schema: SchemaRef,
}

pub(super) fn import_schema(schema: &FFI_ArrowSchema) -> Result<SchemaRef> {
    if schema.release.is_none() {
        bail!(Corrupt, "the driver gave no schema");
    }
    Ok(Arc::new(Schema::try_from(schema)?))
}

impl Stream {
    pub(super) fn new(raw: FFI_ArrowArrayStream) -> Result<Self> {
        let mut stream = Self { raw: Box::new(raw), schema: Arc::new(Schema::empty()) };
        let mut schema = FFI_ArrowSchema::empty();
        stream.call(stream.raw.get_schema, &mut schema)?;
        stream.schema = import_schema(&schema)?;
        Ok(stream)
    }

    /// Spent batches go back through `handoff`.
    pub(super) fn next(&mut self, handoff: &Weak<Handoff>) -> Result<Option<RecordBatch>> {
        let mut array = FFI_ArrowArray::empty();
        self.call(self.raw.get_next, &mut array)?;
        if array.is_released() {
            return Ok(None);
        }
        let fields = self.schema.fields();
        if array.num_children() != fields.len() {
            bail!(
                Corrupt,
                "a batch has {} columns, but the stream's schema has {}",
                array.num_children(),
                fields.len()
            );
        }
        // SAFETY: the stream promises arrays of its schema; what can be checked is, before any use.
        let mut rows = unsafe {
            from_ffi_and_data_type(
                released_on_driver_thread(array, handoff),
                DataType::Struct(fields.clone()),
            )
        }?;
        // C producers align decimals to 8 bytes, and Rust needs 16.
        rows.align_buffers();
        let column = |(data, field): (&arrow::array::ArrayData, &arrow::datatypes::FieldRef)| {
            validate(data).map_err(|error| error.during(format_args!("column `{}`", field.name())))?;
            if data.len() < rows.offset() + rows.len() {
                bail!(Corrupt, "column `{}` is shorter than its batch", field.name());
            }
            Ok(make_array(data.clone()).slice(rows.offset(), rows.len()))
        };
        let columns = rows.child_data().iter().zip(fields).map(column).collect::<Result<_>>()?;
        batch(self.schema.clone(), columns, rows.len()).map(Some)
    }

    fn call<T>(
        &mut self,
        function: Option<unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> i32>,
        out: &mut T,
    ) -> Result<()> {
        let function = function.filter(|_| self.raw.release.is_some());
        let function = function.ok_or_else(|| error!(Corrupt, "the driver returned no stream"))?;
        // SAFETY: the stream is not released, and its message is copied before the next call on it.
        unsafe {
            match function(&raw mut *self.raw, out) {
                0 => Ok(()),
                code => {
                    let cause = self
                        .raw
                        .get_last_error
                        .and_then(|last_error| message(last_error(&raw mut *self.raw)));
                    let cause = cause.unwrap_or_else(|| std::io::Error::from_raw_os_error(code).to_string());
                    bail!(Unavailable, "the driver's stream failed: {cause}")
                }
            }
        }
    }
}

/// The same buffers, but whichever thread drops them last does not enter the driver.
fn released_on_driver_thread(array: FFI_ArrowArray, handoff: &Weak<Handoff>) -> FFI_ArrowArray {
    struct Original(FFI_ArrowArray, Weak<Handoff>, Process);

    unsafe extern "C" fn release(stand_in: *mut FFI_ArrowArray) {
        // SAFETY: this is called once, on a stand-in whose private data is the box made below.
        let Original(array, handoff, process) = *unsafe {
            (*stand_in).release = None;
            Box::from_raw((*stand_in).private_data.cast::<Original>())
        };
        if process.is_current() {
            Handoff::release(handoff.upgrade(), Box::new(array));
        } else {
            std::mem::forget(array);
        }
    }
    // SAFETY: the copy gets another `release` at once, so only the original ever frees the buffers.
    let mut stand_in = unsafe { std::ptr::read(&array) };
    stand_in.release = Some(release);
    stand_in.private_data =
        Box::into_raw(Box::new(Original(array, handoff.clone(), Process::default()))).cast();
    stand_in
}
