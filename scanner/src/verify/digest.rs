//! A 64-bit digest of each row, equal for equal values however their buffers are laid out.

use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use foldhash::quality::RandomState;

#[derive(Default)]
pub(super) struct Digester(RandomState);

impl Digester {
    pub(super) fn rows(&self, rows: &RecordBatch) -> Vec<u64> {
        self.fields(rows.columns(), rows.num_rows())
    }

    fn fields(&self, columns: &[ArrayRef], rows: usize) -> Vec<u64> {
        columns.iter().fold(vec![0; rows], |digests, column| {
            digests.into_iter().zip(self.values(column)).map(|both| self.0.hash_one(both)).collect()
        })
    }

    /// `array` has a canonical type.
    fn values(&self, array: &dyn Array) -> Vec<u64> {
        let each = |digest: &dyn Fn(usize) -> u64| {
            (0..array.len()).map(|row| if array.is_valid(row) { digest(row) } else { 0 }).collect()
        };
        let lists = |offsets: &[i32], items: Vec<u64>| {
            each(&|row| self.0.hash_one(&items[offsets[row] as usize..offsets[row + 1] as usize]))
        };
        match array.data_type() {
            DataType::Boolean => each(&|row| self.0.hash_one(array.as_boolean().value(row))),
            DataType::Utf8 => each(&|row| self.0.hash_one(array.as_string::<i32>().value(row))),
            DataType::Binary => each(&|row| self.0.hash_one(array.as_binary::<i32>().value(row))),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                lists(list.offsets(), self.values(list.values()))
            }
            DataType::Map(..) => lists(array.as_map().offsets(), self.values(array.as_map().entries())),
            DataType::Struct(_) => {
                let digests = self.fields(array.as_struct().columns(), array.len());
                each(&|row| digests[row])
            }
            fixed => {
                let (data, width) = (array.to_data(), fixed.primitive_width().unwrap_or(0));
                each(&|row| self.0.hash_one(&data.buffers()[0][(data.offset() + row) * width..][..width]))
            }
        }
    }
}
