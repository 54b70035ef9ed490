//! Hosts, their log lines, and planning.

use std::path::Path;

use ::jni::objects::{JObjectArray, JString};
use ::jni::sys::jlong;
use ::jni::{Env, JValue, jni_sig, jni_str};
use ::scanner::{Host, LogLevel, Settings};

use super::call::{Result, natives};
use super::export::export_schema;
use super::handles;
use super::strings::{Pairs, SharedStrings, pairs, properties, text};

/// Sends the host's log lines to `Native.log`.
pub(super) fn log_to_java(env: &mut Env<'_>, host: &Host) -> Result<()> {
    // Found now, since laketail's own threads cannot see the classes of a plugin.
    let class = env.find_class(jni_str!("laketail/internal/Native"))?;
    let (class, vm) = (env.new_global_ref(class)?, env.get_java_vm()?);
    host.set_logger(move |level, line| {
        let level = match level {
            LogLevel::Debug => 0,
            LogLevel::Info => 1,
            LogLevel::Warn => 2,
        };
        // A thread that stayed attached would keep the JVM from exiting.
        let _nobody_to_tell = vm.attach_current_thread_for_scope(|env| {
            let line = JString::new(env, line)?;
            let arguments = [JValue::Int(level), JValue::Object(&line)];
            let logged = env.call_static_method(
                &class,
                jni_str!("log"),
                jni_sig!("(ILjava/lang/String;)V"),
                &arguments,
            );
            // A faulty log handler must not fail a scan.
            env.exception_clear();
            logged.map(drop)
        });
    });
    Ok(())
}

natives! {
    /// `home` is where laketail is installed. An unpacked library's own folder is not that.
    fn newHost(env, home: JString<'local>, settings: Pairs<'local>) -> jlong {
        let mut loaded = Settings::load(Path::new(&text(env, &home, "home")?))?;
        for (name, value) in properties(env, &settings)? {
            loaded.set(&name, &value)?;
        }
        let host = Host::new(loaded)?;
        log_to_java(env, &host)?;
        Ok(handles::add(host, None))
    }

    /// A map that describes the plan, and then its ranges.
    fn plan(
        env, host: jlong, uri: JString<'local>, sql: JString<'local>, options: Pairs<'local>, schema: jlong
    ) -> JObjectArray<'local, Pairs<'local>> {
        let host = handles::get::<Host>(host, "host")?;
        let (uri, sql) = (text(env, &uri, "uri")?, text(env, &sql, "sql")?);
        let plan = ::scanner::plan(&host, &uri, &sql, &properties(env, &options)?)?;
        let mut about = vec![("is_count", plan.is_count.to_string()), ("explanation", plan.explanation)];
        about.extend(plan.limit.map(|limit| ("limit", limit.min(jlong::MAX as u64).to_string())));
        let about = pairs(env, about.into_iter())?;
        let maps = JObjectArray::<Pairs>::new(env, 1 + plan.ranges.len(), &about)?;
        let mut shared = SharedStrings::new();
        let printed = plan.ranges.printed();
        for (index, range) in printed.iter().enumerate() {
            let range = shared.pairs(env, &range.entries())?;
            maps.set_element(env, 1 + index, &range)?;
            env.delete_local_ref(range);
        }
        // SAFETY: the Java class `Host` passes an empty ArrowSchema of its own.
        unsafe { export_schema(&plan.schema, schema) }?;
        Ok(maps)
    }
}
