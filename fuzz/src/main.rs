//! libFuzzer on the parser that `FUZZ_TARGET` names.

#![no_main]

use std::sync::LazyLock;

use laketail::fuzzing::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    // libFuzzer's hook aborts on any panic. Only one that escapes a target is a finding, and that still aborts.
    drop(std::panic::take_hook());
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(known, _)| *known == name).expect("FUZZ_TARGET names a folder in fuzz/corpus").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
