//! Java's strings, and string maps as arrays of keys and values in turn.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ::jni::Env;
use ::jni::objects::{Global, JObjectArray, JString};
use ::scanner::Properties;

use super::call::{Result, invalid};

pub(super) type Pairs<'local> = JObjectArray<'local, JString<'local>>;

pub(super) fn text(env: &Env<'_>, string: &JString<'_>, name: &str) -> Result<String> {
    if string.is_null() {
        return Err(invalid(format!("`{name}` is null")));
    }
    Ok(string.try_to_string(env)?)
}

pub(super) fn properties(env: &mut Env<'_>, pairs: &Pairs<'_>) -> Result<Properties> {
    let count = pairs.len(env)? / 2;
    let mut element = |index: usize, name: &str| {
        let string = pairs.get_element(env, index)?;
        let text = text(env, &string, name);
        // A map may have more strings than a native method may hold references.
        env.delete_local_ref(string);
        text
    };
    let entry = |pair: usize| {
        let key = element(2 * pair, "key")?;
        element(2 * pair + 1, &key).map(|value| (key, value))
    };
    (0..count).map(entry).collect()
}

pub(super) fn pairs<'local>(
    env: &mut Env<'local>,
    entries: impl ExactSizeIterator<Item = (impl ToString, impl ToString)>,
) -> Result<Pairs<'local>> {
    let array = Pairs::new(env, 2 * entries.len(), JString::null())?;
    for (index, text) in entries.flat_map(|(key, value)| [key.to_string(), value.to_string()]).enumerate() {
        let string = JString::new(env, text)?;
        array.set_element(env, index, &string)?;
        env.delete_local_ref(string);
    }
    Ok(array)
}

/// Makes one Java string of a long text that many maps share.
pub(super) struct SharedStrings(HashMap<(*const u8, usize), Global<JString<'static>>>);

impl SharedStrings {
    const LONG_BYTES: usize = 1024;

    pub(super) fn new() -> Self {
        Self(HashMap::new())
    }

    pub(super) fn pairs<'local>(
        &mut self,
        env: &mut Env<'local>,
        entries: &[(&str, &str)],
    ) -> Result<Pairs<'local>> {
        let is_long = |text: &str| text.len() >= Self::LONG_BYTES;
        let array =
            pairs(env, entries.iter().map(|&(key, value)| (key, if is_long(value) { "" } else { value })))?;
        for (index, (_, value)) in entries.iter().enumerate().filter(|(_, (_, value))| is_long(value)) {
            let string = match self.0.entry((value.as_ptr(), value.len())) {
                Entry::Occupied(made) => made.into_mut(),
                Entry::Vacant(place) => {
                    let local = JString::new(env, value)?;
                    let global = env.new_global_ref(&local)?;
                    env.delete_local_ref(local);
                    place.insert(global)
                }
            };
            array.set_element(env, 2 * index + 1, &**string)?;
        }
        Ok(array)
    }
}
