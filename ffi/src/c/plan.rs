//! The plan handle.

use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;

use ::scanner::{Execution, Plan};
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::FFI_ArrowArrayStream;

use super::arguments::{LaketailPair, c_string, free, invalid, output, properties, required, text};
use super::error::{LaketailError, status};
use super::host::LaketailHost;
use crate::stream;

/// The ranges of a statement. Any threads may read it at once.
pub struct LaketailPlan {
    plan: Plan,
    ranges: Vec<Vec<LaketailPair>>,
    /// What `ranges` points into.
    _strings: HashMap<(*const u8, usize), CString>,
}

/// What a caller needs to put the rows of a plan's ranges together.
#[repr(C)]
pub struct LaketailPlanInfo {
    pub range_count: usize,
    /// The statement's LIMIT, to which the caller cuts the result, or UINT64_MAX.
    pub limit: u64,
    /// Whether the result is one row with the number of rows in the ranges, which have no columns.
    pub is_count: bool,
}

impl LaketailPlan {
    fn new(plan: Plan) -> Self {
        // By address, so that a condition that ranges share is copied once.
        let mut strings = HashMap::new();
        let mut keep = |text: &str| {
            strings.entry((text.as_ptr(), text.len())).or_insert_with(|| c_string(text)).as_ptr()
        };
        let printed = plan.ranges.printed();
        let mut ranges = Vec::new();
        for range in &printed {
            let mut pairs = Vec::new();
            for (key, value) in range.entries() {
                pairs.push(LaketailPair { key: keep(key), value: keep(value) });
            }
            ranges.push(pairs);
        }
        Self { ranges, plan, _strings: strings }
    }
}

/// Plans `sql` on the cluster `uri`, which is "fluss://host:port[,host:port]". `options` have the
/// names of Doris's catalog properties.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laketail_plan_new(
    host: Option<&LaketailHost>,
    uri: *const c_char,
    sql: *const c_char,
    options: *const LaketailPair,
    option_count: usize,
    out: Option<&mut MaybeUninit<Option<Box<LaketailPlan>>>>,
) -> Option<Box<LaketailError>> {
    status(|| {
        let out = output(out, "out", None)?;
        // SAFETY: the header requires valid strings and pairs.
        let (uri, sql, options) =
            unsafe { (text(uri, "uri")?, text(sql, "sql")?, properties(options, option_count, "options")?) };
        *out = Some(Box::new(LaketailPlan::new(::scanner::plan(
            &required(host, "host")?.0,
            uri,
            sql,
            &options,
        )?)));
        Ok(())
    })
}

/// Describes the plan. Unless `schema` is null, it gets the schema of every range's batches, and the
/// caller releases it.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_plan_info(
    plan: Option<&LaketailPlan>,
    info: Option<&mut MaybeUninit<LaketailPlanInfo>>,
    schema: Option<&mut MaybeUninit<FFI_ArrowSchema>>,
) -> Option<Box<LaketailError>> {
    status(|| {
        let schema = schema.map(|schema| schema.write(FFI_ArrowSchema::empty()));
        let plan = &required(plan, "plan")?.plan;
        let limit = plan.limit.unwrap_or(u64::MAX);
        required(info, "info")?.write(LaketailPlanInfo {
            range_count: plan.ranges.len(),
            limit,
            is_count: plan.is_count,
        });
        if let Some(schema) = schema {
            *schema = plan.schema.as_ref().try_into()?;
        }
        Ok(())
    })
}

/// Gives the range `index`, complete but for secrets. The pairs live as long as `plan`.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_plan_range(
    plan: Option<&LaketailPlan>,
    index: usize,
    pairs: Option<&mut MaybeUninit<*const LaketailPair>>,
    pair_count: Option<&mut MaybeUninit<usize>>,
) -> Option<Box<LaketailError>> {
    status(|| {
        let (pairs, pair_count) =
            (output(pairs, "pairs", std::ptr::null())?, output(pair_count, "pair_count", 0)?);
        let ranges = &required(plan, "plan")?.ranges;
        let range = ranges
            .get(index)
            .ok_or_else(|| invalid(format!("no range {index}: the plan has {}", ranges.len())))?;
        (*pairs, *pair_count) = (range.as_ptr(), range.len());
        Ok(())
    })
}

/// Reads the plan as one result, with the statement's count and limit, on `threads` threads. With 1, the ranges
/// are read in order on the thread that takes the batches. The caller releases `out`, which may outlive
/// `plan`; that stops the reading.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_plan_execute(
    host: Option<&LaketailHost>,
    plan: Option<&LaketailPlan>,
    threads: usize,
    out: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
) -> Option<Box<LaketailError>> {
    status(|| {
        let out = output(out, "out", FFI_ArrowArrayStream::empty())?;
        let mut execution = Execution::default();
        execution.threads =
            NonZeroUsize::new(threads).ok_or_else(|| invalid("`threads` must be at least 1"))?;
        let plan = required(plan, "plan")?.plan.clone();
        *out = stream::of(plan.execute(&required(host, "host")?.0, &execution)?);
        Ok(())
    })
}

/// Frees `plan`.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_plan_free(plan: Option<Box<LaketailPlan>>) {
    free(plan);
}
