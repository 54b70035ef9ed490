//! `AdbcStatement`.

use std::ffi::c_char;

use ::scanner::sync::Mutex;
use adbc_ffi::{FFI_AdbcConnection, FFI_AdbcPartitions, FFI_AdbcStatement};
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use scanner::Result;
use scanner::session::Session;

use super::call::{create, entries, handle, release, state};
use super::connection::session;
use crate::arguments::{invalid, present, text};
use crate::stream::export;

const UNKNOWN_ROW_COUNT: i64 = -1;

pub(super) struct Statement {
    session: Session,
    sql: Mutex<Option<String>>,
}

impl Statement {
    fn run<T>(&self, call: impl FnOnce(&Session, &str) -> Result<T>) -> Result<T> {
        let sql = self.sql.lock().clone().ok_or_else(|| invalid("the statement has no query"))?;
        call(&self.session, &sql)
    }
}

type Handle = *mut FFI_AdbcStatement;

handle!(FFI_AdbcStatement, Statement, "statement");

/// # Safety
/// `rows` is null or writable.
unsafe fn report_unknown_count(rows: *mut i64) {
    if !rows.is_null() {
        // SAFETY: by the caller's promise.
        unsafe { rows.write(UNKNOWN_ROW_COUNT) };
    }
}

entries! {
    StatementNew(connection: *mut FFI_AdbcConnection, statement: Handle) {
        // SAFETY: by ADBC's promise.
        let session = unsafe { session(connection) }?.statement();
        // SAFETY: by ADBC's promise, no other call uses the handle.
        unsafe { create(statement, Statement { session, sql: Mutex::default() }) }
    }

    StatementSetSqlQuery(statement: Handle, sql: *const c_char) {
        // SAFETY: by ADBC's promise.
        let (sql, statement) = unsafe { (text(sql, "query")?, state(statement)?) };
        *statement.sql.lock() = Some(sql.to_owned());
        Ok(())
    }

    // A plan pins what is there when it runs, so none is made ahead.
    StatementPrepare(statement: Handle) {
        // SAFETY: by ADBC's promise.
        unsafe { state(statement) }?.run(|_, _| Ok(()))
    }

    StatementExecuteSchema(statement: Handle, out: *mut FFI_ArrowSchema) {
        // SAFETY: by ADBC's promise.
        let schema = unsafe { state(statement) }?.run(Session::query_schema)?;
        let (out, schema) = (present(out, "schema")?, schema.as_ref().try_into()?);
        // SAFETY: by ADBC's promise, `out` is null or writable.
        unsafe { out.write(schema) };
        Ok(())
    }

    StatementExecuteQuery(statement: Handle, out: *mut FFI_ArrowArrayStream, rows: *mut i64) {
        if out.is_null() {
            return Err(invalid("laketail only reads, so a statement needs a stream for its rows"));
        }
        // SAFETY: by ADBC's promise.
        let statement = unsafe { state(statement) }?;
        // SAFETY: by ADBC's promise.
        unsafe { report_unknown_count(rows) };
        // SAFETY: by ADBC's promise, `out` is null or writable.
        unsafe { export(out, || statement.run(Session::query)) }
    }

    StatementExecutePartitions(
        statement: Handle, schema_out: *mut FFI_ArrowSchema, out: *mut FFI_AdbcPartitions, rows: *mut i64
    ) {
        let out = present(out, "partitions")?;
        // SAFETY: by ADBC's promise.
        let (schema, descriptors) = unsafe { state(statement) }?.run(Session::partitions)?;
        if !schema_out.is_null() {
            let schema = schema.as_ref().try_into()?;
            // SAFETY: by ADBC's promise.
            unsafe { schema_out.write(schema) };
        }
        // SAFETY: by ADBC's promise.
        unsafe { report_unknown_count(rows) };
        // SAFETY: by ADBC's promise, `out` is null or writable.
        unsafe { out.write(descriptors.into()) };
        Ok(())
    }

    StatementCancel(statement: Handle) {
        // SAFETY: by ADBC's promise.
        unsafe { state(statement) }?.session.cancel();
        Ok(())
    }

    StatementRelease(statement: Handle) {
        // SAFETY: by ADBC's promise, no other call uses the handle.
        unsafe { release(statement) }
    }
}
