use arrow::array::{Float64Array, Int64Array};
use proptest::prelude::*;

use super::*;
use crate::sql::parse_condition;

fn filter(condition: &str, rows: &RecordBatch) -> Result<Filter> {
    Ok(Filter::new(&parse_condition(condition)?, &crate::filter::FilterSchema::as_stored(rows.schema()))?
        .unwrap())
}

fn passing(condition: &str, values: impl arrow::array::Array + 'static) -> Vec<usize> {
    let rows = RecordBatch::try_from_iter([("a", Arc::new(values) as ArrayRef)]).unwrap();
    filter(condition, &rows).unwrap().passes(&rows, &Default::default()).unwrap().set_indices().collect()
}

#[test]
fn integers_meet_any_number_without_rounding() {
    let of = |condition| passing(condition, Int64Array::from(vec![i64::MIN, -1, 0, (1 << 53) + 1, i64::MAX]));
    assert_eq!(of("a = 9007199254740993.0"), [3]);
    assert_eq!(of("a = 9.007199254740992E15"), [0; 0]);
    assert_eq!(of("a > -1E-400 AND a < 1E+400"), [2, 3, 4]);
    assert_eq!(of("a IN (-9223372036854775808, 0E-10, -0.5, 9223372036854775808)"), [0, 2]);
    assert_eq!(of("-0.5 >= a"), [0, 1]);
}

#[test]
fn floats_have_one_zero_and_one_nan() {
    let floats = [-0.0, 0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, f64::NEG_INFINITY];
    let of = |condition| passing(condition, Float64Array::from(floats.to_vec()));
    assert_eq!(of("a = 0"), [0, 1]);
    assert_eq!(of("a = 'NaN'"), [2, 3]);
    assert_eq!(of("a >= 1e999"), [2, 3, 4]);
    assert_eq!(of("a <= -1e999"), [7]);
    assert_eq!(of("a = a").len(), floats.len());
}

#[test]
fn the_deepest_condition_fits_half_of_a_java_threads_stack() {
    let deep = ["a = 0 OR a = 1 AND (".repeat(127), "a = 1".into(), ")".repeat(127)].concat();
    let thread = std::thread::Builder::new().stack_size(512 << 10);
    let run = thread.spawn(move || passing(&deep, Int64Array::from(vec![2, 1])));
    assert_eq!(run.unwrap().join().unwrap(), [1]);
}

#[test]
fn operands_that_multiply_are_refused() {
    let rows = RecordBatch::try_from_iter([("a", Arc::new(BooleanArray::new_null(1)) as ArrayRef)]).unwrap();
    let error = filter(&("a".to_owned() + &" BETWEEN a AND a".repeat(60)), &rows).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
}

fn conditions() -> impl Strategy<Value = String> {
    let comparison = "(a|b) (=|!=|<|<=|>|>=) (a|b|NULL|[0-5]|[0-5]\\.5)";
    let leaf = prop_oneof![comparison, "(a|b) IS (NOT )?NULL", "(a|b) (NOT )?IN \\([0-5], ([0-5]|NULL)\\)"];
    leaf.prop_recursive(3, 12, 2, |inner| {
        (inner.clone(), "AND|OR|AND NOT|OR NOT", inner).prop_map(|(a, join, b)| format!("({a}) {join} ({b})"))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]
    #[test]
    fn pruning_never_loses_a_row(
        condition in conditions(),
        values in prop::collection::vec([prop::option::of(0..6i64), prop::option::of(0..6i64)], 1..4),
    ) {
        let column = |n: usize| Arc::new(Int64Array::from_iter(values.iter().map(|row| row[n]))) as ArrayRef;
        let rows = RecordBatch::try_from_iter([("a", column(0)), ("b", column(1))]).unwrap();
        let filter = filter(&condition, &rows).unwrap();
        let passing: Vec<usize> = filter.passes(&rows, &Default::default()).unwrap().set_indices().collect();
        let extent = |field: &Field| {
            let column = rows.column_by_name(field.name())?;
            let values = || (0..column.len()).filter_map(|row| super::Value::at(column, row));
            Some(Extent { bounds: values().min().zip(values().max()), may_be_null: column.null_count() > 0 })
        };
        prop_assert!(passing.is_empty() || filter.may_match(extent));
        for (row, only) in passing.iter().zip(std::iter::repeat(filter.only_values("a"))) {
            prop_assert!(only.is_none_or(|only| only.contains(&&super::Value::at(&column(0), *row).unwrap())));
        }
    }
}
