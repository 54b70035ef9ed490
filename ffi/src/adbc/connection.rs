//! `AdbcConnection`.

use std::ffi::{c_char, c_int};
use std::sync::OnceLock;

use ::scanner::sync::Mutex;
use adbc_ffi::{FFI_AdbcConnection, FFI_AdbcDatabase};
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use scanner::driver::{Metadata, Session, TablePath};
use scanner::{Properties, Result};

use super::call::{create, entries, optional_text, present, release, state};
use super::stream::export;
use crate::arguments::{c_string, invalid, text};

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

entries! {
    ConnectionNew(connection: Handle) {
        create(connection, Connection::default())
    }

    ConnectionSetOption(connection: Handle, key: Text, value: Text) {
        let (connection, key, value) = (state(connection)?, text(key, "key")?, text(value, "value")?);
        match connection.session.get() {
            Some(session) => return session.set_option(key, value),
            None => connection.early_options.lock().insert(key.to_owned(), value.to_owned()),
        };
        Ok(())
    }

    ConnectionInit(connection: Handle, database: *mut FFI_AdbcDatabase) {
        let (connection, database) = (state(connection)?, state(database)?.session.get());
        let session = database.ok_or_else(|| invalid("the database is not initialized"))?.connection();
        connection.early_options.lock().iter().try_for_each(|(key, value)| session.set_option(key, value))?;
        connection.session.set(session).map_err(|_| invalid("the connection is already initialized"))
    }

    ConnectionGetOption(connection: Handle, key: Text, out: *mut c_char, length: *mut usize) {
        let value = c_string(&session(connection)?.option(text(key, "key")?)?);
        let needed = value.count_bytes() + 1;
        if present(length, "length")?.replace(needed) >= needed {
            present(out, "value")?.copy_from(value.as_ptr(), needed);
        }
        Ok(())
    }

    ConnectionGetInfo(connection: Handle, codes: *const u32, count: usize, out: Stream) {
        let codes = (!codes.is_null()).then(|| std::slice::from_raw_parts(codes, count).to_vec());
        export(out, || session(connection)?.metadata(Metadata::Info(codes)))
    }

    ConnectionGetObjects(
        connection: Handle, depth: c_int, catalog: Text, schema: Text, table: Text, types: *const Text,
        column: Text, out: Stream
    ) {
        let listed = (0..).map_while(|index| optional_text(*types.add(index), "table_type").transpose());
        let table_types = (!types.is_null()).then(|| listed.collect()).transpose()?;
        let (tables, column) = (path(catalog, schema, table)?, optional_text(column, "column_name")?);
        export(out, || session(connection)?.metadata(Metadata::Objects { depth, tables, table_types, column }))
    }

    ConnectionGetTableTypes(connection: Handle, out: Stream) {
        export(out, || session(connection)?.metadata(Metadata::TableTypes))
    }

    ConnectionGetStatisticNames(connection: Handle, out: Stream) {
        export(out, || session(connection)?.metadata(Metadata::StatisticNames))
    }

    ConnectionGetStatistics(
        connection: Handle, catalog: Text, schema: Text, table: Text, estimates: c_char, out: Stream
    ) {
        let request = Metadata::Statistics(path(catalog, schema, table)?, estimates != 0);
        export(out, || session(connection)?.metadata(request))
    }

    ConnectionGetTableSchema(
        connection: Handle, catalog: Text, schema: Text, table: Text, out: *mut FFI_ArrowSchema
    ) {
        let table = present(table.cast_mut(), "table_name")?;
        let schema = session(connection)?.table_schema(path(catalog, schema, table)?)?;
        present(out, "schema")?.write(schema.as_ref().try_into()?);
        Ok(())
    }

    ConnectionReadPartition(connection: Handle, descriptor: *const u8, length: usize, out: Stream) {
        let descriptor = std::slice::from_raw_parts(present(descriptor.cast_mut(), "descriptor")?, length);
        export(out, || session(connection)?.read_partition(descriptor))
    }

    ConnectionCancel(connection: Handle) {
        session(connection).map(Session::cancel)
    }

    ConnectionCommit(connection: Handle) {
        session(connection).map(Session::commit)
    }

    ConnectionRollback(connection: Handle) {
        session(connection)?.rollback()
    }

    ConnectionRelease(connection: Handle) {
        release(connection)
    }
}
