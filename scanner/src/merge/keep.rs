//! Cuts a batch down to its live rows.
//!
//! Updates scatter, so live rows come in stretches of a few. Arrow's `filter` copies stretch by
//! stretch and mispredicts a branch for each, in every column; here the work per row is uniform.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, RecordBatch, StructArray, UInt32Array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{FilterBuilder, FilterPredicate, take};
use arrow::datatypes::{BinaryType, DataType, Schema, Utf8Type};

use super::bytes;
use crate::columns::batch;
use crate::error::Result;

/// With fewer than one dead row in this many, stretches are long enough to be copied as such.
const LONG_STRETCH: usize = 32;

/// The live rows, in whichever forms the columns ask for.
struct Kept<'a> {
    live: &'a [bool],
    count: usize,
    indices: OnceCell<UInt32Array>,
    stretches: OnceCell<(BooleanBuffer, FilterPredicate)>,
}

pub(super) fn has_views(rows: &RecordBatch) -> bool {
    rows.columns()
        .iter()
        .any(|column| matches!(column.data_type(), DataType::Utf8View | DataType::BinaryView))
}

/// Views become strings and binaries of their own.
pub(super) fn keep(rows: &RecordBatch, live: &[bool]) -> Result<RecordBatch> {
    let kept = Kept::new(live);
    let columns = rows.columns().iter().map(|column| kept.of(column)).collect::<Result<Vec<_>>>()?;
    if !has_views(rows) {
        return batch(rows.schema(), columns, kept.count);
    }
    let fields =
        rows.schema_ref().fields().iter().zip(&columns).map(|(field, column)| match column.data_type() {
            same if same == field.data_type() => field.clone(),
            other => Arc::new(field.as_ref().clone().with_data_type(other.clone())),
        });
    batch(Arc::new(Schema::new(Vec::from_iter(fields))), columns, kept.count)
}

pub(super) fn count_live(live: &[bool]) -> usize {
    // Summed in bytes, which vectorises far better than counting in words.
    let chunk_count = |chunk: &[bool]| chunk.iter().map(|&is_live| u8::from(is_live)).sum::<u8>();
    live.chunks(128).map(|chunk| usize::from(chunk_count(chunk))).sum()
}

impl<'a> Kept<'a> {
    fn new(live: &'a [bool]) -> Self {
        Self { live, count: count_live(live), indices: OnceCell::new(), stretches: OnceCell::new() }
    }

    fn indices(&self) -> &UInt32Array {
        self.indices.get_or_init(|| {
            let (mut indices, mut next) = (vec![0; self.count + 1], 0);
            for (row, &is_live) in self.live.iter().enumerate() {
                indices[next] = row as u32;
                next += usize::from(is_live);
            }
            indices.truncate(self.count);
            indices.into()
        })
    }

    /// `None` if they are short.
    fn stretches(&self) -> Option<&(BooleanBuffer, FilterPredicate)> {
        let as_stretches = || {
            let mask = BooleanBuffer::collect_bool(self.live.len(), |row| self.live[row]);
            (mask.clone(), FilterBuilder::new(&mask.into()).optimize().build())
        };
        ((self.live.len() - self.count) * LONG_STRETCH < self.live.len())
            .then(|| self.stretches.get_or_init(as_stretches))
    }

    fn of(&self, column: &ArrayRef) -> Result<ArrayRef> {
        let (rows, nulls) = (|| self.indices().values(), || self.nulls(column));
        let stretches = || self.stretches().map(|(mask, _)| mask);
        Ok(match column.data_type() {
            DataType::Utf8View => {
                Arc::new(bytes::of_views::<_, Utf8Type>(column.as_string_view(), rows(), nulls()?)?)
            }
            DataType::BinaryView => {
                Arc::new(bytes::of_views::<_, BinaryType>(column.as_binary_view(), rows(), nulls()?)?)
            }
            _ if self.count == self.live.len() => column.clone(),
            DataType::Utf8 => {
                Arc::new(bytes::of_array(column.as_string::<i32>(), stretches(), rows, nulls()?))
            }
            DataType::Binary => {
                Arc::new(bytes::of_array(column.as_binary::<i32>(), stretches(), rows, nulls()?))
            }
            DataType::Struct(fields) => {
                let children =
                    column.as_struct().columns().iter().map(|child| self.of(child)).collect::<Result<_>>()?;
                Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls()?, self.count)?)
            }
            DataType::List(element) if stretches().is_none() => {
                let (offsets, items) = self.of_lists(column.as_list())?;
                Arc::new(ListArray::try_new(element.clone(), offsets, items, nulls()?)?)
            }
            _ => match self.stretches() {
                Some((_, filter)) => filter.filter(column)?,
                None => take(column, self.indices(), None)?,
            },
        })
    }

    fn nulls(&self, column: &ArrayRef) -> Result<Option<NullBuffer>> {
        let valid =
            column.nulls().map(|nulls| self.of(&(Arc::new(BooleanArray::from(nulls.inner().clone())) as _)));
        Ok(valid.transpose()?.map(|valid| NullBuffer::new(valid.as_boolean().values().clone())))
    }

    fn of_lists(&self, lists: &ListArray) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
        let offsets = lists.value_offsets();
        let place = |row: usize| (offsets[row] - offsets[0]) as usize;
        let mut live = vec![true; place(lists.len())];
        for row in (0..lists.len()).filter(|&row| !self.live[row]) {
            live[place(row)..place(row + 1)].fill(false);
        }
        let lengths =
            self.indices().values().iter().map(|&row| place(row as usize + 1) - place(row as usize));
        let items = Kept::new(&live).of(&lists.values().slice(offsets[0] as usize, live.len()))?;
        Ok((OffsetBuffer::from_lengths(lengths), items))
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{BinaryArray, Int32Array, ListBuilder, StringArray, StringBuilder, StringViewArray};
    use arrow::compute::filter_record_batch;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn agrees_with_arrow(
            rows in prop::collection::vec((prop::option::of("[aé€]{0,20}"), 0..100u8), 1..200),
            dead_percent in prop::sample::select(vec![0, 2, 20, 100]),
        ) {
            let texts = || rows.iter().map(|(text, _)| text.as_deref());
            let mut lists = ListBuilder::new(StringBuilder::new());
            lists.extend(texts().map(|text| Some(text?.split('a').map(Some).collect::<Vec<_>>())));
            let lists: ArrayRef = Arc::new(lists.finish());
            let batch = RecordBatch::try_from_iter([
                ("row", Arc::new(StructArray::try_from(vec![("lists", lists)]).unwrap()) as ArrayRef),
                ("text", Arc::new(StringArray::from_iter(texts()))),
                ("bytes", Arc::new(BinaryArray::from_iter(texts()))),
                ("length", Arc::new(Int32Array::from_iter(texts().map(|text| Some(text?.len() as i32))))),
            ])
            .unwrap()
            .slice(1, rows.len() - 1);
            let live: Vec<bool> = rows[1..].iter().map(|(_, draw)| *draw >= dead_percent).collect();
            let kept = keep(&batch, &live).unwrap();
            kept.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
            let views = Arc::new(StringViewArray::from_iter(texts()).slice(1, live.len())) as ArrayRef;
            prop_assert_eq!(&Kept::new(&live).of(&views).unwrap(), kept.column(1));
            prop_assert_eq!(kept, filter_record_batch(&batch, &live.into()).unwrap());
        }
    }
}
