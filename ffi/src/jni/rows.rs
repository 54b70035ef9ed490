//! A statement's rows as one result.

use std::num::NonZeroUsize;

use ::jni::objects::JString;
use ::jni::sys::{jint, jlong};
use ::scanner::sync::Mutex;
use ::scanner::{Execution, Host, Rows};

use super::call::{invalid, natives};
use super::export::{export_columns, export_schema};
use super::handles;
use super::strings::{Pairs, properties, text};

natives! {
    fn query(
        env, host: jlong, uri: JString<'local>, sql: JString<'local>, options: Pairs<'local>, threads: jint,
        schema: jlong
    ) -> jlong {
        let mut execution = Execution::default();
        let positive = usize::try_from(threads).ok().and_then(NonZeroUsize::new);
        execution.threads = positive.ok_or_else(|| invalid("`threads` must be at least 1".to_owned()))?;
        let host = handles::get::<Host>(host, "host")?;
        let (uri, sql) = (text(env, &uri, "uri")?, text(env, &sql, "sql")?);
        let plan = ::scanner::plan(&host, &uri, &sql, &properties(env, &options)?)?;
        let rows = plan.execute(&host, &execution)?;
        // SAFETY: the Java class `Host` passes an empty ArrowSchema of its own.
        unsafe { export_schema(&rows.schema(), schema) }?;
        let cancellation = rows.cancellation();
        Ok(handles::add(Mutex::new(rows), Some(cancellation)))
    }

    /// The number of rows, or 0 at the end.
    fn nextOfRows(_env, handle: jlong, arrays: jlong, count: jint, headroom: jlong) -> jint {
        let rows = handles::get::<Mutex<Rows>>(handle, "result")?;
        let Some(batch) = rows.lock().next().transpose()? else { return Ok(0) };
        // SAFETY: the Java class `Rows` passes `count` empty ArrowArrays of its own.
        unsafe { export_columns(&batch, arrays, count, headroom) }
    }
}
