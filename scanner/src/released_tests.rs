//! What users stored with release 0.1.0 still opens. That release wrote the files in `testdata/0.1.0`.

use std::path::Path;
use std::time::Duration;

use crate::range::Range;
use crate::{Properties, Settings};

#[test]
fn its_ranges_keep_every_key() {
    let mut kinds = Vec::new();
    for line in include_str!("../testdata/0.1.0/plans.jsonl").lines() {
        let stored: Properties = serde_json::from_str(line).unwrap();
        let range = Range::parse(&stored).unwrap();
        assert_eq!(range.print(), stored);
        kinds.push(range.kind.name());
    }
    assert_eq!(kinds, ["LAKE_SUPPRESS", "PK_TAIL", "PK_FULL", "LAKE", "LOG"]);
}

#[test]
fn its_settings_keep_their_values() {
    let settings = Settings::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/0.1.0")).unwrap();
    assert_eq!(settings.memory_limit, 3 << 30);
    assert_eq!(settings.spill_dir, Path::new("/tmp"));
    assert_eq!(settings.stall_timeout, Duration::from_secs(90));
    assert_eq!(settings.io_threads.get(), 4);
    assert_eq!(settings.driver_dirs, [Path::new("/opt/doris/be/plugins/adbc_drivers")]);
    assert!(settings.driver_checksums.keys().eq(["libadbc_driver_postgresql.so"]));
}
