//! The scanner of the Doris plugin.

use std::sync::Arc;

use ::jni::Env;
use ::jni::objects::JLongArray;
use ::jni::sys::{jint, jlong};
use ::scanner::Host;
use ::scanner::doris::{Reader, Zone};
use ::scanner::sync::Mutex;

use super::call::{Result, natives};
use super::handles;
use super::host::log_to_java;
use super::scanner::batch_rows;
use super::strings::{Pairs, pairs, properties};
use crate::home::shared_host;

fn reader(handle: jlong) -> Result<Arc<Mutex<Reader>>> {
    handles::get(handle, "scanner")
}

fn logging_host(env: &mut Env<'_>) -> Result<Host> {
    static HAS_LOGGER: Mutex<bool> = Mutex::new(false);
    let (host, mut has_logger) = (shared_host()?, HAS_LOGGER.lock());
    if !*has_logger {
        log_to_java(env, &host)?;
        *has_logger = true;
    }
    Ok(host)
}

natives! {
    fn dorisOpen(env, parameters: Pairs<'local>, first_offset: jint, changes: JLongArray<'local>) -> jlong {
        let mut copied = vec![[0; 2]; changes.len(env)? / 2];
        changes.get_region(env, 0, copied.as_flattened_mut())?;
        let zone = Zone::new(first_offset.into(), copied)?;
        let reader = Reader::open(&logging_host(env)?, &properties(env, &parameters)?, zone)?;
        let cancellation = reader.cancellation();
        Ok(handles::add(Mutex::new(reader), Some(cancellation)))
    }

    fn dorisColumnCount(_env, handle: jlong) -> jint {
        Ok(reader(handle)?.lock().column_count() as jint)
    }

    /// The words of the next batch's meta array, or null at the end.
    fn dorisNext(env, handle: jlong, rows: jint) -> JLongArray<'local> {
        let reader = reader(handle)?;
        let words: Vec<jlong> = match reader.lock().next_batch(batch_rows(rows)?)? {
            Some(words) => words.iter().map(|word| word.cast_signed()).collect(),
            None => return Ok(JLongArray::null()),
        };
        let array = JLongArray::new(env, words.len())?;
        array.set_region(env, 0, &words)?;
        Ok(array)
    }

    fn dorisStatistics(env, handle: jlong) -> Pairs<'local> {
        let statistics = reader(handle)?.lock().statistics();
        pairs(env, statistics.into_iter())
    }
}
