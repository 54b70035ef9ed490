//! Java holds numbers, not pointers. None is given twice, so a call after or during a close finds nothing freed.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use ::jni::sys::jlong;
use ::scanner::Cancellation;
use ::scanner::sync::Mutex;

use super::call::{Result, invalid, natives};

struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    cancellation: Option<Cancellation>,
}

static OPEN: Mutex<BTreeMap<jlong, Entry>> = Mutex::new(BTreeMap::new());

/// Closing the handle cancels `cancellation`, and drops `value` once no call is using it.
pub(super) fn add(value: impl Any + Send + Sync, cancellation: Option<Cancellation>) -> jlong {
    static NEXT: AtomicI64 = AtomicI64::new(1);
    let handle = NEXT.fetch_add(1, Relaxed);
    OPEN.lock().insert(handle, Entry { value: Arc::new(value), cancellation });
    handle
}

pub(super) fn get<T: Any + Send + Sync>(handle: jlong, name: &str) -> Result<Arc<T>> {
    let value = OPEN.lock().get(&handle).and_then(|entry| entry.value.clone().downcast().ok());
    value.ok_or_else(|| invalid(format!("the {name} is closed")))
}

fn cancel_entry(entry: Option<&Entry>) {
    if let Some(Entry { cancellation: Some(cancellation), .. }) = entry {
        cancellation.cancel();
    }
}

natives! {
    fn cancel(_env, handle: jlong) -> () {
        cancel_entry(OPEN.lock().get(&handle));
        Ok(())
    }

    fn close(_env, handle: jlong) -> () {
        let entry = OPEN.lock().remove(&handle);
        cancel_entry(entry.as_ref());
        Ok(())
    }
}
