//! How a native method runs: under the guard, with an error thrown as the exception of its kind.

use ::jni::strings::JNIString;
use ::jni::{Env, EnvUnowned, jni_str};
use ::scanner::{Error, ErrorKind};

use crate::guard::guard;

/// An error of laketail's, or of a call into the JVM.
pub(super) struct Failure(Error);

pub(super) type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<arrow::error::ArrowError> for Failure {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self(error.into())
    }
}

impl From<::jni::errors::Error> for Failure {
    fn from(cause: ::jni::errors::Error) -> Self {
        Self(Error::new(ErrorKind::Internal, format!("a call into the JVM failed: {cause}")))
    }
}

pub(super) fn invalid(message: impl Into<String>) -> Failure {
    Failure(Error::new(ErrorKind::InvalidInput, message))
}

/// Exports static methods of `laketail.internal.Native`, whose declarations there must have these types.
macro_rules! natives {
    ($($(#[$doc:meta])* fn $name:ident($env:ident $(, $argument:ident: $type:ty)*) -> $result:ty $body:block)+) => {$(
        $(#[$doc])*
        #[allow(non_snake_case, clippy::unused_unit)]
        #[unsafe(export_name = concat!("Java_laketail_internal_Native_", stringify!($name)))]
        extern "system" fn $name<'local>(
            mut env: ::jni::EnvUnowned<'local>,
            _class: ::jni::objects::JClass<'local>,
            $($argument: $type),*
        ) -> $result {
            $crate::jni::call::run(&mut env, |$env| $body)
        }
    )+};
}

pub(super) use natives;

/// Java ignores the value of a method that throws.
pub(super) fn run<'local, T: Default>(
    env: &mut EnvUnowned<'local>,
    body: impl FnOnce(&mut Env<'local>) -> Result<T>,
) -> T {
    guarded(env, body).unwrap_or_else(|error| {
        let _throwing_reports_itself_as_an_error = guarded(env, |env| throw(env, &error));
        T::default()
    })
}

fn guarded<'local, T>(
    env: &mut EnvUnowned<'local>,
    body: impl FnOnce(&mut Env<'local>) -> Result<T>,
) -> ::scanner::Result<T> {
    guard(|| match env.with_env_no_catch(body).into_outcome() {
        ::jni::Outcome::Ok(value) => Ok(value),
        ::jni::Outcome::Err(Failure(error)) => Err(error),
        ::jni::Outcome::Panic(payload) => std::panic::resume_unwind(payload),
    })
}

fn throw(env: &mut Env<'_>, error: &Error) -> Result<()> {
    // An exception that the JVM has raised, such as for want of memory, says more.
    if env.exception_check() {
        return Ok(());
    }
    let class = match error.kind() {
        ErrorKind::InvalidInput => jni_str!("laketail/LaketailException$InvalidInput"),
        ErrorKind::NotFound => jni_str!("laketail/LaketailException$NotFound"),
        ErrorKind::Unsupported => jni_str!("laketail/LaketailException$Unsupported"),
        ErrorKind::PermissionDenied => jni_str!("laketail/LaketailException$PermissionDenied"),
        ErrorKind::Unavailable => jni_str!("laketail/LaketailException$Unavailable"),
        ErrorKind::Stale => jni_str!("laketail/LaketailException$Stale"),
        ErrorKind::Corrupt => jni_str!("laketail/LaketailException$Corrupt"),
        ErrorKind::LimitExceeded => jni_str!("laketail/LaketailException$LimitExceeded"),
        ErrorKind::Cancelled => jni_str!("laketail/LaketailException$Cancelled"),
        ErrorKind::Internal => jni_str!("laketail/LaketailException$Internal"),
    };
    // Unlike a lookup by name, this asks the loader of the native method's class and not the thread's.
    let thrown =
        env.find_class(class).and_then(|class| env.throw_new(class, JNIString::new(error.to_string())));
    if !env.exception_check() {
        // Returning with nothing thrown would pass for the end of a range.
        env.throw_new(jni_str!("java/io/IOException"), JNIString::new(format!("{error} ({thrown:?})")))?;
    }
    Ok(())
}
