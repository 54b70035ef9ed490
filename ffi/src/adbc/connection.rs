//! `AdbcConnection`.

use std::ffi::{c_char, c_int};
use std::sync::OnceLock;

use ::scanner::sync::Mutex;
use adbc_ffi::{FFI_AdbcConnection, FFI_AdbcDatabase};
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use scanner::session::{Metadata, Session, TablePath};
use scanner::{Properties, Result};

use super::call::{create, entries, handle, optional_text, release, state};
use crate::arguments::{c_string, invalid, present, text};
use crate::stream::export;

#[derive(Default)]
pub(super) struct Connection {
    /// Set before there was a database to judge them.
    early_options: Mutex<Properties>,
    session: OnceLock<Session>,
}

/// # Safety
/// As for [`state`].
pub(super) unsafe fn session<'a>(connection: *mut FFI_AdbcConnection) -> Result<&'a Session> {
    // SAFETY: by the caller's promise.
    unsafe { state(connection) }?.session.get().ok_or_else(|| invalid("the connection is not initialized"))
}

/// # Safety
/// Each is null or a C string.
unsafe fn path(catalog: *const c_char, schema: *const c_char, table: *const c_char) -> Result<TablePath> {
    // SAFETY: by the caller's promise.
    unsafe {
        Ok([
            optional_text(catalog, "catalog")?,
            optional_text(schema, "db_schema")?,
            optional_text(table, "table_name")?,
        ])
    }
}

type Handle = *mut FFI_AdbcConnection;
type Text = *const c_char;
type Stream = *mut FFI_ArrowArrayStream;

handle!(FFI_AdbcConnection, Connection, "connection");

/// # Safety
/// As for [`state`] and [`export`].
unsafe fn answer(connection: Handle, request: Metadata, out: Stream) -> Result<()> {
    // SAFETY: by the caller's promise.
    unsafe { export(out, || session(connection)?.metadata(request)) }
}

/// # Safety
/// `list` is null, or C strings with a null after the last.
unsafe fn table_types(list: *const Text) -> Result<Option<Vec<String>>> {
    if list.is_null() {
        return Ok(None);
    }
    let mut names = Vec::new();
    // SAFETY: by the caller's promise, as no element before this one was null.
    while let Some(name) = unsafe { optional_text(*list.add(names.len()), "table_type") }? {
        names.push(name);
    }
    Ok(Some(names))
}

entries! {
    ConnectionNew(connection: Handle) {
        // SAFETY: by ADBC's promise, no other call uses the handle.
        unsafe { create(connection, Connection::default()) }
    }

    ConnectionSetOption(connection: Handle, key: Text, value: Text) {
        // SAFETY: by ADBC's promise.
        let (connection, key, value) = unsafe { (state(connection)?, text(key, "key")?, text(value, "value")?) };
        if let Some(session) = connection.session.get() {
            return session.set_option(key, value);
        }
        connection.early_options.lock().insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    ConnectionInit(connection: Handle, database: *mut FFI_AdbcDatabase) {
        // SAFETY: by ADBC's promise.
        let (connection, database) = unsafe { (state(connection)?, state(database)?) };
        let session = database.session.get().ok_or_else(|| invalid("the database is not initialized"))?.connection();
        for (key, value) in connection.early_options.lock().iter() {
            session.set_option(key, value)?;
        }
        connection.session.set(session).map_err(|_| invalid("the connection is already initialized"))
    }

    ConnectionGetOption(connection: Handle, key: Text, out: *mut c_char, length: *mut usize) {
        // SAFETY: by ADBC's promise.
        let (session, key) = unsafe { (session(connection)?, text(key, "key")?) };
        let value = c_string(&session.option(key)?);
        let needed = value.count_bytes() + 1;
        // SAFETY: by ADBC's promise.
        let room = unsafe { present(length, "length")?.replace(needed) };
        if room >= needed {
            // SAFETY: by ADBC's promise, `out` has `room` bytes.
            unsafe { present(out, "value")?.copy_from(value.as_ptr(), needed) };
        }
        Ok(())
    }

    ConnectionGetInfo(connection: Handle, codes: *const u32, count: usize, out: Stream) {
        // SAFETY: by ADBC's promise, there are `count` codes.
        let codes = (!codes.is_null()).then(|| unsafe { std::slice::from_raw_parts(codes, count) }.to_vec());
        // SAFETY: by ADBC's promise.
        unsafe { answer(connection, Metadata::Info(codes), out) }
    }

    ConnectionGetObjects(
        connection: Handle, depth: c_int, catalog: Text, schema: Text, table: Text, types: *const Text,
        column: Text, out: Stream
    ) {
        // SAFETY: by ADBC's promise.
        let (table_types, tables, column) =
            unsafe { (table_types(types)?, path(catalog, schema, table)?, optional_text(column, "column_name")?) };
        // SAFETY: by ADBC's promise.
        unsafe { answer(connection, Metadata::Objects { depth, tables, table_types, column }, out) }
    }

    ConnectionGetTableTypes(connection: Handle, out: Stream) {
        // SAFETY: by ADBC's promise.
        unsafe { answer(connection, Metadata::TableTypes, out) }
    }

    ConnectionGetStatisticNames(connection: Handle, out: Stream) {
        // SAFETY: by ADBC's promise.
        unsafe { answer(connection, Metadata::StatisticNames, out) }
    }

    ConnectionGetStatistics(
        connection: Handle, catalog: Text, schema: Text, table: Text, estimates: c_char, out: Stream
    ) {
        // SAFETY: by ADBC's promise.
        unsafe { answer(connection, Metadata::Statistics(path(catalog, schema, table)?, estimates != 0), out) }
    }

    ConnectionGetTableSchema(
        connection: Handle, catalog: Text, schema: Text, table: Text, out: *mut FFI_ArrowSchema
    ) {
        let table = present(table.cast_mut(), "table_name")?;
        // SAFETY: by ADBC's promise.
        let (session, path) = unsafe { (session(connection)?, path(catalog, schema, table)?) };
        let schema = session.table_schema(path)?.as_ref().try_into()?;
        // SAFETY: by ADBC's promise, `out` is null or writable.
        unsafe { present(out, "schema")?.write(schema) };
        Ok(())
    }

    ConnectionReadPartition(connection: Handle, descriptor: *const u8, length: usize, out: Stream) {
        let descriptor = present(descriptor.cast_mut(), "descriptor")?;
        // SAFETY: by ADBC's promise, the descriptor has `length` bytes.
        let (descriptor, session) = unsafe { (std::slice::from_raw_parts(descriptor, length), session(connection)?) };
        // SAFETY: by ADBC's promise, `out` is null or writable.
        unsafe { export(out, || session.read_partition(descriptor)) }
    }

    ConnectionCancel(connection: Handle) {
        // SAFETY: by ADBC's promise.
        unsafe { session(connection) }?.cancel();
        Ok(())
    }

    ConnectionCommit(connection: Handle) {
        // SAFETY: by ADBC's promise.
        unsafe { session(connection) }?.commit();
        Ok(())
    }

    ConnectionRollback(connection: Handle) {
        // SAFETY: by ADBC's promise.
        unsafe { session(connection) }?.rollback()
    }

    ConnectionRelease(connection: Handle) {
        // SAFETY: by ADBC's promise, no other call uses the handle.
        unsafe { release(connection) }
    }
}
