//! `AdbcDatabase`.

use std::ffi::c_char;
use std::sync::OnceLock;

use ::scanner::sync::Mutex;
use adbc_ffi::FFI_AdbcDatabase;
use scanner::Properties;
use scanner::driver::Session;

use super::call::{create, entries, release, state};
use crate::arguments::{invalid, text};
use crate::home::shared_host;

#[derive(Default)]
pub(super) struct Database {
    options: Mutex<Properties>,
    pub(super) session: OnceLock<Session>,
}

entries! {
    DatabaseNew(database: *mut FFI_AdbcDatabase) {
        create(database, Database::default())
    }

    DatabaseSetOption(database: *mut FFI_AdbcDatabase, key: *const c_char, value: *const c_char) {
        let (database, key) = (state(database)?, text(key, "key")?);
        if database.session.get().is_some() {
            return Err(invalid(format!("`{key}` must be set before the database is initialized")));
        }
        database.options.lock().insert(key.to_owned(), text(value, key)?.to_owned());
        Ok(())
    }

    DatabaseInit(database: *mut FFI_AdbcDatabase) {
        let database = state(database)?;
        let session = Session::open(&shared_host()?, &database.options.lock())?;
        database.session.set(session).map_err(|_| invalid("the database is already initialized"))
    }

    DatabaseRelease(database: *mut FFI_AdbcDatabase) {
        release(database)
    }
}
