//! The JNI door: the methods of the Java class `laketail.internal.Native`.

mod call;
mod doris;
mod export;
mod handles;
mod host;
mod rows;
mod scanner;
mod strings;

use ::jni::sys::jint;

use self::call::natives;

/// Changes whenever a jar built for an older library could misbehave. The Java class has its twin.
const INTERFACE_VERSION: jint = 1;

natives! {
    fn interfaceVersion(_env) -> jint {
        Ok(INTERFACE_VERSION)
    }
}
