//! laketail through `liblaketail.so`, with each batch imported as a C++ host would import it.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use arrow::array::{RecordBatch, RecordBatchOptions, StructArray};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use libloading::Library;

use crate::tally::Tally;
use crate::{Request, Result};

type Handle = *mut c_void;
type Pair = [*const c_char; 2];

pub struct Host {
    library: Library,
    handle: Handle,
}

/// Calls a function of `laketail.h`, which must have exactly these argument types.
macro_rules! call {
    ($library:expr, $name:literal($($argument:expr => $type:ty),*)) => {{
        let error = $library.get::<unsafe extern "C" fn($($type),*) -> Handle>($name)?($($argument),*);
        if !error.is_null() {
            let message = $library.get::<unsafe extern "C" fn(Handle) -> *const c_char>("laketail_error_message")?;
            return Err(CStr::from_ptr(message(error)).to_string_lossy().into());
        }
    }};
}

impl Host {
    pub fn new(path: &Path) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the library is laketail's own, and the call follows its header.
        unsafe {
            let library = Library::new(path)?;
            call!(library, "laketail_host_new"(null() => *const Pair, 0 => usize, null_mut() => Handle, null_mut() => Handle, &mut handle => *mut Handle));
            Ok(Self { library, handle })
        }
    }

    pub fn read(&self, request: &Request) -> Result<Tally> {
        let mut tally = Tally::start(request);
        let mut scanner = null_mut();
        // SAFETY: each call follows the header, the strings outlive the call that reads them, and a
        // batch has the schema that its range was opened with.
        unsafe {
            call!(self.library, "laketail_scanner_new"(self.handle => Handle, null() => *const Pair, 0 => usize, &mut scanner => *mut Handle));
            let (mut plan, mut info) = (null_mut(), [request.ranges.len(), 0, 0]);
            if request.plans {
                let (uri, sql) = (CString::new(&*request.uri)?, CString::new(&*request.sql)?);
                call!(self.library, "laketail_plan_new"(self.handle => Handle, uri.as_ptr() => *const c_char, sql.as_ptr() => *const c_char, null() => *const Pair, 0 => usize, &mut plan => *mut Handle));
                call!(self.library, "laketail_plan_info"(plan => Handle, &mut info => *mut [usize; 3], null_mut() => Handle));
            }
            for index in 0..info[0] {
                let given = request.ranges.get(index).filter(|_| !request.plans).into_iter().flatten();
                let strings = given.map(|(key, value)| Ok([CString::new(&**key)?, CString::new(&**value)?]));
                let strings = strings.collect::<Result<Vec<_>>>()?;
                let given: Vec<Pair> =
                    strings.iter().map(|[key, value]| [key.as_ptr(), value.as_ptr()]).collect();
                let (mut pairs, mut count) = (given.as_ptr(), given.len());
                if request.plans {
                    call!(self.library, "laketail_plan_range"(plan => Handle, index => usize, &mut pairs => *mut *const Pair, &mut count => *mut usize));
                }
                let mut schema = FFI_ArrowSchema::empty();
                call!(self.library, "laketail_scanner_open"(scanner => Handle, pairs => *const Pair, count => usize, &mut schema => *mut FFI_ArrowSchema));
                let schema = SchemaRef::new(Schema::try_from(&schema)?);
                loop {
                    let mut array = FFI_ArrowArray::empty();
                    call!(self.library, "laketail_scanner_next"(scanner => Handle, &mut array => *mut FFI_ArrowArray));
                    if array.is_released() {
                        break;
                    }
                    let options = RecordBatchOptions::new().with_row_count(Some(array.len()));
                    let rows = StructArray::from(from_ffi_and_data_type(
                        array,
                        DataType::Struct(schema.fields().clone()),
                    )?);
                    tally.add(&RecordBatch::try_new_with_options(
                        schema.clone(),
                        rows.into_parts().1,
                        &options,
                    )?);
                }
            }
            self.free("laketail_plan_free", plan);
            self.free("laketail_scanner_free", scanner);
        }
        Ok(tally)
    }

    /// # Safety
    /// `function` must be the one that frees `handle`, which is not used again.
    unsafe fn free(&self, function: &str, handle: Handle) {
        // SAFETY: every `_free` function has this type, and the caller vouches for the handle.
        unsafe {
            self.library
                .get::<unsafe extern "C" fn(Handle)>(function)
                .into_iter()
                .for_each(|free| free(handle))
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: the handle is a host's, and ours alone.
        unsafe { self.free("laketail_host_free", self.handle) }
    }
}
