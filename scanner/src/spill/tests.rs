//! Spilled changes against a map that is written to in order.

use std::collections::BTreeMap;

use arrow::array::{Int32Array, StringArray};
use arrow::datatypes::Int32Type;
use proptest::prelude::*;

use super::*;
use crate::Settings;
use crate::merge::RunMerge;

/// A key, and the value written or `None` for a delete.
type Change = (u16, Option<i32>);

fn changes(changes: &[Change]) -> Changes {
    let values = Int32Array::from_iter(changes.iter().map(|change| change.1));
    let keys = StringArray::from_iter_values(changes.iter().map(|change| format!("{:é>200}", change.0)));
    let columns = [("value", Arc::new(values) as ArrayRef, true), ("key", Arc::new(keys), false)];
    let retractions = Some(changes.iter().map(|change| change.1.is_none()).collect());
    Changes { rows: RecordBatch::try_from_iter_with_nullable(columns).unwrap(), retractions }
}

fn log() -> impl Strategy<Value = Vec<Change>> {
    prop::collection::vec((0..1500u16, prop::option::weighted(0.8, any::<i32>())), 0..12_000)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, ..crate::seeded() })]
    #[test]
    fn the_newest_version_wins_across_runs(older in log(), newer in log(), gives_rows: bool) {
        let mut settings = Settings::default();
        settings.set("memory_limit", "2MiB").unwrap();
        let context = Context::alone(settings);
        let spilled = |log: &[Change], gives_rows| {
            let mut sorter = Sorter::new(&context, &SpillSpace::new(&context.grants.settings.spill_dir), changes(&[]).rows.schema_ref(), &[1]).unwrap();
            log.chunks(77).for_each(|chunk| sorter.push(changes(chunk)).unwrap());
            let runs = sorter.into_runs().unwrap();
            assert!(runs.iter().map(|run| run.largest_block()).sum::<usize>() <= 256 << 10);
            layers(&context, &runs, if gives_rows { Contribution::Rows } else { Contribution::KeysOnly }).unwrap()
        };
        let merged = RunMerge::new(spilled(&newer, gives_rows).into_iter().chain(spilled(&older, true)).collect());
        let batches = merged.map(Result::unwrap).filter(Marked::has_live_rows).map(|batch| batch.finish(&[0]).unwrap());
        let mut values: Vec<i32> = batches.flat_map(|rows| rows.column(0).as_primitive::<Int32Type>().values().to_vec()).collect();

        let on_top = newer.iter().map(|&(key, value)| (key, value.filter(|_| gives_rows)));
        let mut expected: Vec<i32> = BTreeMap::from_iter(older.into_iter().chain(on_top)).into_values().flatten().collect();
        values.sort_unstable();
        expected.sort_unstable();
        prop_assert_eq!(values, expected);
    }
}
