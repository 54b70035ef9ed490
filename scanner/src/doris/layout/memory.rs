//! The memory that Doris is lent for one batch, and the meta array that points into it.

use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};

#[derive(Default)]
pub(crate) struct Memory {
    words: Vec<u64>,
    lent: Vec<Buffer>,
    /// The null map of every column without nulls.
    zeros: Buffer,
}

impl Memory {
    pub(crate) fn words(&self) -> &[u64] {
        &self.words
    }

    pub(crate) fn clear(&mut self) {
        self.words.clear();
        self.lent.clear();
    }

    pub(crate) fn add_count(&mut self, count: usize) {
        self.words.push(count as u64);
    }

    /// Not even an empty buffer has the address 0, which Doris takes for an unsupported type.
    pub(super) fn add(&mut self, buffer: Buffer) {
        self.words.push(self::address(&buffer));
        self.keep(buffer);
    }

    /// For a buffer that another one points into.
    pub(super) fn keep(&mut self, buffer: Buffer) {
        self.lent.push(buffer);
    }

    pub(super) fn add_null_map(&mut self, nulls: Option<&NullBuffer>, rows: usize) {
        if let Some(nulls) = nulls {
            return self.add(byte_per_bit(&!nulls.inner()));
        }
        if self.zeros.len() < rows {
            self.zeros = Buffer::from_vec(vec![0u8; rows.next_power_of_two()]);
        }
        self.add(self.zeros.clone());
    }
}

pub(super) fn address(bytes: &[u8]) -> u64 {
    bytes.as_ptr().expose_provenance() as u64
}

pub(super) fn byte_per_bit(bits: &BooleanBuffer) -> Buffer {
    const SPREAD: [[u8; 8]; 256] = {
        let mut table = [[0; 8]; 256];
        let mut index = 0;
        while index < 256 * 8 {
            table[index / 8][index % 8] = ((index / 8) >> (index % 8)) as u8 & 1;
            index += 1;
        }
        table
    };
    let spread: Vec<[u8; 8]> = bits.sliced().iter().map(|&byte| SPREAD[usize::from(byte)]).collect();
    Buffer::from_vec(spread.into_flattened())
}
