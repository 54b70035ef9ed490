//! The time of a read, and the sums by which readers are checked against each other.

use std::time::Instant;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use serde_json::{Value, json};

use crate::Request;

pub struct Tally {
    began: Instant,
    ended: Option<Instant>,
    rows: usize,
    sums: Option<Vec<i64>>,
}

impl Tally {
    pub fn start(request: &Request) -> Self {
        Self {
            rows: 0,
            sums: request.verify.then(|| vec![0; request.columns.len()]),
            ended: None,
            began: Instant::now(),
        }
    }

    pub fn add(&mut self, batch: &RecordBatch) {
        self.rows += batch.num_rows();
        for (total, column) in self.sums.iter_mut().flatten().zip(batch.columns()) {
            *total = total.wrapping_add(sum(column));
        }
    }

    pub fn join(mut self, other: Self) -> Self {
        self.rows += other.rows;
        let pairs = self.sums.iter_mut().flatten().zip(other.sums.into_iter().flatten());
        pairs.for_each(|(total, more)| *total = total.wrapping_add(more));
        self
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Stops the clock before `finish` would.
    pub fn stopped(self) -> Self {
        Self { ended: Some(Instant::now()), ..self }
    }

    pub fn finish(self) -> Value {
        let elapsed = self.ended.unwrap_or_else(Instant::now) - self.began;
        json!({ "ms": elapsed.as_secs_f64() * 1e3, "rows": self.rows, "sums": self.sums })
    }
}

/// The wrapping sum of integers, of the bits of floats, or of the bytes of strings.
fn sum(column: &dyn Array) -> i64 {
    let values: Box<dyn Iterator<Item = i64>> = match column.data_type() {
        DataType::Int64 => Box::new(column.as_primitive::<Int64Type>().iter().flatten()),
        DataType::Float64 => {
            Box::new(column.as_primitive::<Float64Type>().iter().flatten().map(|x| x.to_bits() as i64))
        }
        DataType::Decimal128(..) => {
            Box::new(column.as_primitive::<Decimal128Type>().iter().flatten().map(|x| x as i64))
        }
        DataType::List(_) => Box::new(column.as_list::<i32>().iter().flatten().map(|items| sum(&items))),
        DataType::Struct(_) => Box::new(column.as_struct().columns().iter().map(|field| sum(field))),
        _ => Box::new(column.as_string::<i32>().iter().flatten().flat_map(str::bytes).map(i64::from)),
    };
    values.fold(0, i64::wrapping_add)
}
