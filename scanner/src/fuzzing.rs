//! An entry for each parser, for the fuzzer and for replaying what it has found. Each takes any bytes,
//! and panics only if the parser does, or accepts something that breaks its promise.

use arrow::array::{RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};

use crate::columns::types;
use crate::filter::{Extent, Filter, Value};
use crate::range::{Lookup, Properties, Range};
use crate::source::fluss;
use crate::sql::{Select, parse_condition};

/// Takes one input.
pub type Target = fn(&[u8]);

/// By the name of its folder under `fuzz/corpus`.
pub const TARGETS: [(&str, Target); 13] = [
    ("ranges", ranges),
    ("doris_types", doris_types),
    ("sql", sql),
    ("descriptors", crate::session::descriptor::fuzz),
    ("frames", fluss::fuzzing::frames),
    ("log_batches", fluss::fuzzing::log_batches),
    ("rows", fluss::fuzzing::rows),
    ("sst_blocks", fluss::fuzzing::sst_blocks),
    ("split_framing", crate::range::fuzz_split_framing),
    ("parquet_lengths", crate::files::fuzzing::parquet_lengths),
    ("parquet_pages", crate::files::fuzzing::parquet_pages),
    ("orc", crate::files::fuzzing::orc),
    ("deletion_vectors", crate::files::fuzzing::deletion_vectors),
];

/// A line for each `key=value`.
fn properties(input: &[u8]) -> Properties {
    let text = String::from_utf8_lossy(input);
    text.lines()
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

fn ranges(input: &[u8]) {
    let Ok(range) = Range::parse(&properties(input)) else { return };
    // Printing leaves secrets out, and a reader adds them again.
    let mut printed = range.print();
    printed.insert(crate::range::keys::SASL_PASSWORD.into(), "secret".into());
    if matches!(range.kind, crate::range::RangeKind::Adbc(_)) {
        printed.insert(crate::range::keys::URI.into(), "secret".into());
    }
    let again = Range::parse(&printed).expect("a printed range parses");
    assert_eq!((again.kind.to_string(), again.wanted), (range.kind.to_string(), range.wanted));
}

fn doris_types(input: &[u8]) {
    drop(crate::doris::column_types(Lookup::new(&properties(input))));
}

fn sql(input: &[u8]) {
    let Ok(select) = Select::parse(&String::from_utf8_lossy(input)) else { return };
    for conjunct in &select.condition {
        assert_eq!(parse_condition(&conjunct.text).expect("printed text parses")[0].expr, conjunct.expr);
    }
    let (numbers, moment) = ("1", "2024-01-31 12:30:45");
    let columns = [
        ("b", DataType::Boolean, numbers),
        ("i", DataType::Int64, numbers),
        ("n", DataType::Decimal128(38, 9), numbers),
        ("f", DataType::Float32, numbers),
        ("s", DataType::Utf8, moment),
        ("x", DataType::Binary, moment),
        ("d", DataType::Date32, moment),
        ("t", types::TIME, "12:30:45"),
        ("w", types::timestamp(TimeUnit::Nanosecond, types::Clock::Wall), moment),
    ];
    let column =
        |(name, data_type, text)| (name, cast(&StringArray::from(vec![text]), &data_type).expect("it casts"));
    let row = RecordBatch::try_from_iter(columns.map(column)).expect("one row each");
    let Ok(Some(filter)) =
        Filter::new(&select.condition, &crate::filter::FilterSchema::as_stored(row.schema()))
    else {
        return;
    };
    let extent =
        |field: &arrow::datatypes::Field| Value::at(row.column_by_name(field.name())?, 0).map(Extent::only);
    assert!(
        filter.may_match(extent)
            || !filter.passes(&row, &Default::default()).is_ok_and(|passes| passes.value(0))
    );
    drop(filter.passes(&row, &Default::default()));
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn every_seed_and_finding_passes() {
        for (name, target) in super::TARGETS {
            let folder = format!("{}/../fuzz/corpus/{name}", env!("CARGO_MANIFEST_DIR"));
            let inputs: Vec<_> = fs::read_dir(&folder)
                .expect(&folder)
                .map(|file| fs::read(file.unwrap().path()).unwrap())
                .collect();
            assert!(!inputs.is_empty(), "{name} has no seed");
            inputs.iter().for_each(|input| target(input));
        }
    }
}
