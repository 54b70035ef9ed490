//! The merge against a map that is written to in order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Decimal128Array, Int8Array, Int32Array, Int64Array, StringArray,
};
use arrow::datatypes::Int32Type;
use proptest::prelude::*;

use super::*;

/// A key, and the value written or `None` for a delete.
type Change = (i8, Option<i32>);

const SHAPES: usize = 8;

/// Key columns that sort as `keys` do, in each encoding and across each sign and word boundary.
fn key_columns(shape: usize, keys: &[i8]) -> Vec<ArrayRef> {
    let keys = || keys.iter().copied();
    let (high, low) = (|| keys().map(|key| key >> 3), || keys().map(|key| (key & 7) - 4));
    let long = |value: i8| i64::from(value) << 56;
    let text = |key: i8| {
        let rank = key.cast_unsigned() ^ 0x80;
        format!("k{:x}{}", rank >> 4, "é".repeat(usize::from(rank & 15)))
    };
    let decimals = |precision, unit: i128, values: Vec<i8>| {
        let array =
            Decimal128Array::from_iter_values(values.into_iter().map(|value| i128::from(value) * unit));
        Arc::new(array.with_precision_and_scale(precision, 2).unwrap())
    };
    match shape {
        0 => vec![Arc::new(Int8Array::from_iter_values(keys()))],
        1 => vec![Arc::new(Int64Array::from_iter_values(keys().map(long)))],
        2 => vec![Arc::new(StringArray::from_iter_values(keys().map(text)))],
        3 => vec![decimals(38, 10i128.pow(35), keys().collect())],
        4 => vec![
            Arc::new(Int32Array::from_iter_values(high().map(|value| i32::from(value) << 27))),
            Arc::new(Int32Array::from_iter_values(low().map(|value| i32::from(value) << 29))),
        ],
        5 => vec![
            Arc::new(Int64Array::from_iter_values(high().map(long))),
            decimals(18, 10i128.pow(17), low().collect()),
        ],
        6 => vec![
            Arc::new(StringArray::from_iter_values(high().map(text))),
            Arc::new(Int8Array::from_iter_values(low())),
        ],
        _ => vec![
            Arc::new(BooleanArray::from_iter(keys().map(|key| Some(key >= 0)))),
            Arc::new(Int8Array::from_iter_values(keys())),
        ],
    }
}

/// Column 0 is the value, and the rest are the key.
fn changes(shape: usize, changes: &[Change]) -> Changes {
    let values = Arc::new(Int32Array::from_iter(changes.iter().map(|change| change.1)));
    let keys: Vec<i8> = changes.iter().map(|change| change.0).collect();
    let columns = std::iter::once(values as ArrayRef).chain(key_columns(shape, &keys));
    let rows =
        RecordBatch::try_from_iter(columns.enumerate().map(|(n, column)| (n.to_string(), column))).unwrap();
    Changes { rows, retractions: Some(changes.iter().map(|change| change.1.is_none()).collect()) }
}

fn layout(shape: usize) -> KeyLayout {
    let schema = changes(shape, &[]).rows.schema();
    KeyLayout::new(&schema, &Vec::from_iter(1..schema.fields().len())).unwrap()
}

fn keys(shape: usize, keys: &[i8]) -> Keys {
    layout(shape).encode(&key_columns(shape, keys)).unwrap()
}

fn run(shape: usize, rows: &[Change], batch_rows: usize) -> Run {
    let batches: Vec<_> = rows.chunks(batch_rows).map(|chunk| Ok(changes(shape, chunk))).collect();
    Run {
        name: "a run".into(),
        lower_bound: keys(shape, &[rows[0].0]),
        batches: Marked::each(Box::new(batches.into_iter()), &layout(shape)),
    }
}

fn replay(shape: usize, log: &[Change], batch_rows: usize) -> Tail {
    let mut replay = Replay::new(layout(shape));
    log.chunks(batch_rows).for_each(|chunk| replay.push(changes(shape, chunk)).unwrap());
    replay.finish(&Default::default()).unwrap()
}

/// The values that the lake's batches and the tail leave, sorted.
fn read(lake: impl Iterator<Item = Marked>, tail: &Tail) -> Vec<i32> {
    let lake = lake.map(|mut batch| {
        tail.suppress(&mut batch, &Default::default()).unwrap();
        batch.finish(&[0]).unwrap()
    });
    let batches = lake.chain(tail.rows().iter().cloned());
    let mut values: Vec<i32> =
        batches.flat_map(|batch| batch.column(0).as_primitive::<Int32Type>().values().to_vec()).collect();
    values.sort_unstable();
    values
}

fn model<'a, K: Ord + Copy + 'a>(oldest_first: impl Iterator<Item = &'a (K, Option<i32>)>) -> Vec<i32> {
    let mut values: Vec<i32> = BTreeMap::from_iter(oldest_first.copied()).into_values().flatten().collect();
    values.sort_unstable();
    values
}

fn log() -> impl Strategy<Value = Vec<Change>> {
    prop::collection::vec((any::<i8>(), prop::option::weighted(0.8, any::<i32>())), 0..150)
}

fn sorted_run() -> impl Strategy<Value = Vec<Change>> {
    let within = |(log, from, width): (Vec<Change>, i8, u8)| {
        Vec::from_iter(
            BTreeMap::from_iter(log).range(from..=from.saturating_add_unsigned(width)).map(|(&k, &v)| (k, v)),
        )
    };
    (log(), any::<i8>(), any::<u8>()).prop_map(within).prop_filter("not empty", |run| !run.is_empty())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_newest_version_of_each_key_wins(
        shape in 0..SHAPES,
        runs in prop::collection::vec((sorted_run(), 1..40usize), 0..7),
        log in log(),
    ) {
        let newest_first = runs.iter().rev().map(|(rows, batch_rows)| run(shape, rows, *batch_rows)).collect();
        let lake = RunMerge::new(newest_first).map(Result::unwrap);
        let expected = model(runs.iter().flat_map(|(rows, _)| rows).chain(&log));
        prop_assert_eq!(read(lake, &replay(shape, &log, 16)), expected);
    }

    #[test]
    fn rows_in_no_order_are_suppressed(shape in 0..SHAPES, lake in sorted_run().prop_shuffle(), log in log()) {
        let batches = lake.chunks(5).map(|chunk| Marked::new(changes(shape, chunk), &layout(shape)).unwrap());
        prop_assert_eq!(read(batches, &replay(shape, &log, 7)), model(lake.iter().chain(&log)));
    }
}

#[test]
fn every_encoding_keeps_the_order() {
    for shape in 0..SHAPES {
        assert!(keys(shape, &Vec::from_iter(i8::MIN..=i8::MAX)).is_strictly_ascending(), "shape {shape}");
    }
}

#[test]
fn a_run_out_of_order_is_refused() {
    let rows = |keys: &[i8]| keys.iter().map(|&key| (key, Some(0))).collect::<Vec<_>>();
    let below_its_bound = Run { lower_bound: keys(1, &[2]), ..run(1, &rows(&[1, 2]), 9) };
    for run in [
        run(1, &rows(&[1, 3, 2]), 9),
        run(1, &rows(&[1, 3, 2]), 2),
        run(1, &rows(&[1, 1]), 1),
        below_its_bound,
    ] {
        let error = RunMerge::new(vec![run]).find_map(Result::err).expect("an error");
        assert!(error.to_string().contains("not in key order"));
    }
}

#[test]
fn runs_with_disjoint_keys_are_not_open_together() {
    let (open, most_open) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counted = |mut run: Run| {
        let (opened, closed, most_open) = (open.clone(), open.clone(), most_open.clone());
        let on_open =
            std::iter::once_with(move || most_open.fetch_max(opened.fetch_add(1, Relaxed) + 1, Relaxed));
        let on_close = std::iter::once_with(move || closed.fetch_sub(1, Relaxed));
        run.batches =
            Box::new(on_open.filter_map(|_| None).chain(run.batches).chain(on_close.filter_map(|_| None)));
        run
    };
    let mut runs = vec![counted(run(1, &[(0, Some(-1)), (119, Some(-1))], 9))];
    runs.extend((0..60).map(|n| counted(run(1, &[(2 * n, Some(1)), (2 * n + 1, Some(1))], 9))));
    let values = read(RunMerge::new(runs).map(Result::unwrap), &replay(1, &[], 1));
    assert_eq!(values.iter().sum::<i32>(), 118 - 2);
    assert_eq!(most_open.load(Relaxed), 2);
}

#[test]
fn files_are_ranked_only_where_their_metadata_decides() {
    let rank =
        |sequences: &[_], min: &[i8], max: &[i8]| rank_newest_first(sequences, &keys(1, min), &keys(1, max));
    // One flush that rolled over into two files, then a later one across both.
    assert_eq!(rank(&[0..=9, 1..=8, 10..=11], &[0, 5, 2], &[4, 9, 7]), Some(vec![2, 0, 1]));
    assert_eq!(rank(&[0..=9, 9..=12], &[0, 4], &[4, 9]), None);
}

#[test]
fn a_tail_that_is_sorted_in_many_steps_keeps_the_last_write_of_every_key() {
    let batch = |writes: &[(i32, Option<i32>)]| {
        let keys: ArrayRef = Arc::new(Int32Array::from_iter_values(writes.iter().map(|write| write.0)));
        let values: ArrayRef = Arc::new(Int32Array::from_iter(writes.iter().map(|write| write.1)));
        let rows = RecordBatch::try_from_iter([("value", values), ("key", keys)]).unwrap();
        Changes { rows, retractions: None }
    };
    // Each even key is written twice, in no order. No two values are alike, so a stale row shows.
    let lake = Vec::from_iter((0..600_000).map(|key| (key, Some(-1 - key))));
    let log = Vec::from_iter((0..600_000).map(|n| (n % 300_000 * 7001 % 300_000 * 2, Some(n))));
    let expected = model(lake.iter().chain(&log));

    let layout = KeyLayout::new(batch(&[]).rows.schema_ref(), &[1]).unwrap();
    let mut replay = Replay::new(layout.clone());
    log.chunks(100_000).for_each(|writes| replay.push(batch(writes)).unwrap());
    let tail = replay.finish(&Default::default()).unwrap();
    assert!(read([Marked::new(batch(&lake), &layout).unwrap()].into_iter(), &tail) == expected);
}
