use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, LargeListArray, NullArray, StringArray, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};
use proptest::prelude::*;

use super::*;

fn output(
    parts: Vec<RecordBatch>,
    schema: &arrow::datatypes::Schema,
    small_batches: SmallBatches,
    limit: Option<u64>,
) -> Output {
    Output::new(
        &Context::alone(Default::default()),
        Box::new(parts.into_iter().map(Ok)),
        small_batches,
        Shape::safe(schema, Default::default()),
        limit,
    )
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn rows_pass_in_order_within_each_size(
        lengths in prop::collection::vec(0..60usize, 0..12),
        sizes in prop::collection::vec(1..50usize, 1..5),
        limit in prop::option::of(0..300u64),
        joins: bool,
    ) {
        let total = lengths.iter().sum::<usize>();
        let flags: ArrayRef = Arc::new(BooleanArray::from_iter((0..total).map(|n| Some(n % 3 == 0))));
        let all = RecordBatch::try_from_iter([
            ("number", Arc::new(Int32Array::from_iter_values(0..total as i32)) as ArrayRef),
            ("row", Arc::new(StructArray::try_from(vec![("flag", flags)]).unwrap())),
        ])
        .unwrap();
        let parts = lengths.iter().scan(0, |end, &length| {
            *end += length;
            Some(all.slice(*end - length, length))
        });
        let small_batches = if joins { SmallBatches::Join } else { SmallBatches::Pass };
        let mut output = output(parts.collect(), all.schema_ref(), small_batches, limit);
        let mut seen = 0;
        for &size in sizes.iter().cycle() {
            let Some(batch) = output.next(size).unwrap() else { break };
            prop_assert!((1..=size).contains(&batch.num_rows()));
            prop_assert_eq!(batch.column(1).as_struct().column(0).offset(), 0);
            prop_assert_eq!(&batch, &all.slice(seen, batch.num_rows()));
            seen += batch.num_rows();
        }
        prop_assert_eq!(seen as u64, limit.unwrap_or(u64::MAX).min(total as u64));
    }
}

#[test]
fn a_batch_in_shape_is_not_copied_and_small_ones_are_joined_on_request() {
    let text: ArrayRef = Arc::new(StringArray::from(vec!["a", "b"]));
    let batch = RecordBatch::try_from_iter([("text", text.clone())]).unwrap();
    let first =
        |small_batches| output(vec![batch.clone(); 3], batch.schema_ref(), small_batches, None).next(100);
    assert!(first(SmallBatches::Pass).unwrap().unwrap().column(0).to_data().ptr_eq(&text.to_data()));
    assert_eq!(first(SmallBatches::Join).unwrap().unwrap().num_rows(), 6);
}

#[test]
fn a_batch_too_large_for_32_bit_offsets_is_cut() {
    // Elements of the null type take no memory.
    let (element, length) = (Arc::new(Field::new("item", DataType::Null, true)), 1 << 30);
    let lists = LargeListArray::new(
        element,
        OffsetBuffer::from_lengths([length; 4]),
        Arc::new(NullArray::new(4 * length)),
        None,
    );
    let batch = RecordBatch::try_from_iter([("lists", Arc::new(lists) as ArrayRef)]).unwrap();
    let mut output = output(vec![batch.clone()], batch.schema_ref(), SmallBatches::Pass, None);
    let batches = std::iter::from_fn(|| output.next(100).unwrap());
    let lengths: Vec<_> = batches.map(|batch| batch.column(0).as_list::<i32>().values().len()).collect();
    assert_eq!(lengths, [length; 4]);
}
