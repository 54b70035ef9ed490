//! `AdbcStatement`.

use std::ffi::c_char;

use ::scanner::sync::Mutex;
use adbc_ffi::{FFI_AdbcConnection, FFI_AdbcPartitions, FFI_AdbcStatement};
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use scanner::Result;
use scanner::driver::Session;

use super::call::{create, entries, present, release, state};
use super::connection::session;
use super::stream::export;
use crate::arguments::{invalid, text};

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

entries! {
    StatementNew(connection: *mut FFI_AdbcConnection, statement: Handle) {
        create(statement, Statement { session: session(connection)?.statement(), sql: Mutex::default() })
    }

    StatementSetSqlQuery(statement: Handle, sql: *const c_char) {
        *state(statement)?.sql.lock() = Some(text(sql, "query")?.to_owned());
        Ok(())
    }

    // A plan pins what is there when it runs, so none is made ahead.
    StatementPrepare(statement: Handle) {
        state(statement)?.run(|_, _| Ok(()))
    }

    StatementExecuteSchema(statement: Handle, out: *mut FFI_ArrowSchema) {
        let schema = state(statement)?.run(Session::query_schema)?;
        present(out, "schema")?.write(schema.as_ref().try_into()?);
        Ok(())
    }

    StatementExecuteQuery(statement: Handle, out: *mut FFI_ArrowArrayStream, rows: *mut i64) {
        if out.is_null() {
            return Err(invalid("laketail only reads, so a statement needs a stream for its rows"));
        }
        rows.as_mut().into_iter().for_each(|rows| *rows = UNKNOWN_ROW_COUNT);
        export(out, || state(statement)?.run(Session::query))
    }

    StatementExecutePartitions(
        statement: Handle, schema_out: *mut FFI_ArrowSchema, out: *mut FFI_AdbcPartitions, rows: *mut i64
    ) {
        let out = present(out, "partitions")?;
        let (schema, descriptors) = state(statement)?.run(Session::partitions)?;
        if !schema_out.is_null() {
            schema_out.write(schema.as_ref().try_into()?);
        }
        rows.as_mut().into_iter().for_each(|rows| *rows = UNKNOWN_ROW_COUNT);
        out.write(descriptors.into());
        Ok(())
    }

    StatementCancel(statement: Handle) {
        state(statement).map(|statement| statement.session.cancel())
    }

    StatementRelease(statement: Handle) {
        release(statement)
    }
}
