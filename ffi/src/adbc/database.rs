//! `AdbcDatabase`.

use std::ffi::c_char;
use std::sync::OnceLock;

use ::scanner::sync::Mutex;
use adbc_ffi::FFI_AdbcDatabase;
use scanner::Properties;
use scanner::session::Session;

use super::call::{create, entries, handle, release, state};
use crate::arguments::{invalid, text};
use crate::home::shared_host;

#[derive(Default)]
pub(super) struct Database {
    options: Mutex<Properties>,
    pub(super) session: OnceLock<Session>,
}

handle!(FFI_AdbcDatabase, Database, "database");

entries! {
    DatabaseNew(database: *mut FFI_AdbcDatabase) {
        // SAFETY: by ADBC's promise, no other call uses the handle.
        unsafe { create(database, Database::default()) }
    }

    DatabaseSetOption(database: *mut FFI_AdbcDatabase, key: *const c_char, value: *const c_char) {
        // SAFETY: by ADBC's promise.
        let (database, key) = unsafe { (state(database)?, text(key, "key")?) };
        if database.session.get().is_some() {
            return Err(invalid(format!("`{key}` must be set before the database is initialized")));
        }
        // SAFETY: by ADBC's promise.
        let value = unsafe { text(value, key) }?;
        database.options.lock().insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    DatabaseInit(database: *mut FFI_AdbcDatabase) {
        // SAFETY: by ADBC's promise.
        let database = unsafe { state(database) }?;
        let session = Session::open(&shared_host()?, &database.options.lock())?;
        database.session.set(session).map_err(|_| invalid("the database is already initialized"))
    }

    DatabaseRelease(database: *mut FFI_AdbcDatabase) {
        // SAFETY: by ADBC's promise, no other call uses the handle.
        unsafe { release(database) }
    }
}
