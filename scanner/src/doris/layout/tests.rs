use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Date32Array, Int64Array, ListArray, StringArray};
use arrow::array::{StructArray, TimestampNanosecondArray, TimestampSecondArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::Field;
use chrono::{DateTime, Datelike, NaiveDate, Timelike};
use proptest::prelude::*;

use super::column::DorisColumn;
use super::memory::{Memory, address};
use super::types::{FieldNames, Type};
use super::{Zone, time};
use crate::error::{ErrorKind, Result};

fn parsed(text: &str) -> Result<Type> {
    Type::parse(text, FieldNames::Plain)
}

fn written(array: impl Array + 'static, wanted: &str) -> Result<Memory> {
    let (array, mut memory): (ArrayRef, _) = (Arc::new(array), Memory::default());
    DorisColumn::new(array.data_type(), &parsed(wanted)?)?.write(
        &array,
        None,
        &Zone::default(),
        &mut memory,
    )?;
    Ok(memory)
}

fn read<T>(memory: &Memory, word: usize, count: usize) -> &[T] {
    // SAFETY: each test asks for what the layout puts at that word, and `memory` keeps it alive.
    unsafe {
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance(memory.words()[word] as usize), count)
    }
}

#[test]
fn other_spellings_mean_the_same_type() {
    for (text, same) in [
        ("DECIMAL(9, 2)", "decimal32(9,2)"),
        ("decimal(10,2)", "decimal64(10,2)"),
        ("decimal(19,0)", "decimal128(19,0)"),
        ("decimalv2(27,9)", "decimal128(27,9)"),
        ("Timestamp", "datetimev2(6)"),
        ("datetime(3)", "datetimev2(3)"),
        ("date", "datev2"),
        ("varchar(-1)", "string"),
        ("bytes", "binary"),
        ("varbinary", "varbinary(16)"),
        (" MAP < int , struct<a b:char(1), c:int> > ", "map<int,struct<a b:string,c:int>>"),
    ] {
        assert_eq!(parsed(text).unwrap(), parsed(same).unwrap());
    }
    let encoded = Type::parse("struct<$YSw6PD4j:int>", FieldNames::Encoded).unwrap();
    assert_eq!(encoded, Type::Struct(vec![("a,:<>#".into(), Type::Integer { bytes: 4 })]));
}

#[test]
fn a_bad_type_is_named() {
    for (text, named) in [
        ("", "not a whole type"),
        ("decimal", "not a whole type"),
        ("decimal32(10,2)", "[10, 2]"),
        ("decimal(5,6)", "[5, 6]"),
        ("char(x)", "a number"),
        ("array<int", "`>` at its end"),
        ("map<int>", "`,` at `>`"),
        ("struct<int>", "`name:type`"),
        ("int>", "the end at `>`"),
        ("array<ipv4>", "`ipv4`"),
        (&"array<".repeat(100_000), "nested"),
    ] {
        let error = parsed(text).unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}

#[test]
fn numbers_and_strings_are_not_copied() {
    let (numbers, texts) = (Int64Array::from(vec![1, 2, 3]), StringArray::from(vec!["ab", "c"]));
    let second = address(numbers.values().inner()) + 8;
    assert_eq!(written(numbers.slice(1, 2), "bigint").unwrap().words()[1], second);
    let shared = [address(texts.offsets().inner().inner()) + 4, address(texts.values())];
    assert_eq!(written(texts, "string").unwrap().words()[1..], shared);
}

#[test]
fn a_value_that_doris_cannot_hold_is_an_error_unless_it_is_null() {
    let kind = |written: Result<Memory>| written.err().map(|error| error.kind());
    let days = |nulls| Date32Array::new(vec![2_932_897].into(), nulls);
    assert_eq!(kind(written(days(None), "datev2")), Some(ErrorKind::Unsupported));
    assert_eq!(kind(written(days(Some(NullBuffer::new_null(1))), "datev2")), None);
    for wanted in ["datetimev1", "datetimev2(0)", "timestamp_ns"] {
        for seconds in [i64::MIN, i64::MAX] {
            let instants = TimestampSecondArray::from(vec![seconds]).with_timezone("UTC");
            assert_eq!(kind(written(instants, wanted)), Some(ErrorKind::Unsupported));
        }
    }
    assert_eq!(kind(written(Int64Array::from(vec![128]), "tinyint")), Some(ErrorKind::InvalidInput));
    assert_eq!(kind(written(TimestampSecondArray::from(vec![0]), "timestamptz(0)")), Some(ErrorKind::Stale));
}

#[test]
fn every_day_is_the_calendars() {
    for days in -720_000..2_940_000 {
        let date = NaiveDate::from_epoch_days(days).filter(|date| (0..=9999).contains(&date.year()));
        let packed = date.map(|date| (date.year() as u32) << 9 | date.month() << 5 | date.day());
        assert_eq!(time::date_v2(days.into()), packed);
    }
}

#[test]
fn the_fields_of_a_null_struct_are_null() {
    let numbers: ArrayRef = Arc::new(Int64Array::from(vec![Some(1), Some(2), None]));
    let fields = vec![Field::new("n", numbers.data_type().clone(), true)];
    let rows = StructArray::new(fields.into(), vec![numbers], Some(vec![true, false, true].into()));
    let memory = written(rows, "struct<N:bigint>").unwrap();
    assert_eq!([read::<u8>(&memory, 0, 3), read(&memory, 1, 3)], [[0, 1, 0], [0, 1, 1]]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_text_makes_the_parser_panic(text in "(array<|map<|struct<|decimal|int|[(),:>$é 1-]){0,12}") {
        let whole = Type::parse(&text, FieldNames::Encoded).or(parsed(&text));
        prop_assert!(whole.is_ok() || whole.is_err_and(|error| error.to_string().contains(&text)));
    }

    #[test]
    fn a_datetime_has_the_fields_of_the_calendar(seconds in -62_167_219_200..253_402_300_800i64, nanos in 0..1_000_000_000u32) {
        let (packed, at) = (time::datetime_v2(seconds, nanos).unwrap(), DateTime::from_timestamp(seconds, nanos).unwrap());
        let fields = [(46, 18), (42, 4), (37, 5), (32, 5), (26, 6), (20, 6), (0, 20)];
        prop_assert_eq!(
            fields.map(|(shift, bits)| (packed >> shift) as u32 % (1 << bits)),
            [at.year() as u32, at.month(), at.day(), at.hour(), at.minute(), at.second(), nanos / 1000]
        );
    }

    #[test]
    fn nanoseconds_stay_whole(nanos in prop_oneof![any::<i64>(), Just(i64::MIN), Just(i64::MAX)]) {
        let memory = written(TimestampNanosecondArray::from(vec![nanos]), "timestamp_ns").unwrap();
        prop_assert_eq!(read::<i64>(&memory, 1, 1), [nanos]);
    }

    #[test]
    fn an_instant_takes_the_offset_of_the_last_change_before_it(
        changes in prop::collection::btree_map(-20..20i64, -9..9i64, 0..6),
        seconds in prop::collection::vec(-25..25i64, 20),
    ) {
        let zone = Zone::new(100, changes.iter().map(|(&at, &offset)| [at, offset]).collect()).unwrap();
        let offset = |second| changes.range(..=second).last().map_or(100, |(_, &offset)| offset);
        prop_assert!(seconds.iter().copied().map(zone.wall_clock()).eq(seconds.iter().map(|&n| n + offset(n))));
    }

    #[test]
    fn any_slice_of_booleans_gives_a_byte_for_each(all in prop::collection::vec(any::<Option<bool>>(), 20..200), skip in 0..20usize) {
        let flags = &all[skip..];
        let memory = written(BooleanArray::from(all.clone()).slice(skip, flags.len()), "boolean").unwrap();
        let bytes = read::<u8>(&memory, 0, flags.len()).iter().zip(read::<u8>(&memory, 1, flags.len()));
        prop_assert!(bytes.map(|(null, value)| [Some(*value), None][*null as usize]).eq(flags.iter().map(|flag| flag.map(u8::from))));
    }

    #[test]
    fn any_slice_of_lists_of_strings_starts_at_0(
        all in prop::collection::vec(prop::collection::vec("[a-z]{0,3}", 0..3), 4..9),
        skip in 0..4usize,
    ) {
        let (lists, texts) = (&all[skip..], StringArray::from(all.concat()));
        let element = Arc::new(Field::new_list_field(texts.data_type().clone(), true));
        let whole = ListArray::new(element, OffsetBuffer::from_lengths(all.iter().map(Vec::len)), Arc::new(texts), None);
        let (memory, texts) = (written(whole.slice(skip, lists.len()), "array<string>").unwrap(), lists.concat());
        prop_assert!(memory.words().len() == 5 && !memory.words().contains(&0));
        let list_ends = (1..=lists.len()).map(|n| lists[..n].concat().len() as i64);
        prop_assert!(list_ends.eq(read::<i64>(&memory, 1, lists.len()).iter().copied()));
        let text_ends = (1..=texts.len()).map(|n| texts[..n].concat().len() as i32);
        prop_assert!(text_ends.eq(read::<i32>(&memory, 3, texts.len()).iter().copied()));
        prop_assert_eq!(read::<u8>(&memory, 4, texts.concat().len()), texts.concat().into_bytes());
    }
}
