//! The top layer: a log tail replayed to the last change of each key.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use arrow::array::RecordBatch;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Marked;
use super::intersect::for_each_shared;
use super::keep::{count_live, keep};
use super::keys::{Key, KeyLayout, Keys, with_key_type};
use crate::columns::Changes;
use crate::error::{Result, bail};

/// What sorting needs for each record, beside its key.
const SORT_BYTES_PER_RECORD: usize = 32;

/// A tail being read, oldest change first.
pub struct Replay {
    layout: KeyLayout,
    batches: Vec<RecordBatch>,
    keys: Vec<Keys>,
    is_write: Vec<bool>,
    bytes: usize,
}

/// A replayed tail.
pub struct Tail {
    /// Every key that the tail touches, ascending. `None` if it has no records.
    keys: Option<Keys>,
    /// Positions in `keys`, built only if some lake rows turn out to be in no order.
    index: OnceLock<(RandomState, HashTable<u32>)>,
    rows: Vec<RecordBatch>,
    records: usize,
}

impl Replay {
    /// Starts with no changes.
    pub fn new(layout: KeyLayout) -> Self {
        Self { layout, batches: Vec::new(), keys: Vec::new(), is_write: Vec::new(), bytes: 0 }
    }

    /// Adds the next changes.
    pub fn push(&mut self, changes: Changes) -> Result<()> {
        let Marked { rows, keys, live, .. } = Marked::new(changes, &self.layout)?;
        if u32::try_from(self.records() + live.len()).is_err() {
            bail!(LimitExceeded, "a tail may hold at most {} records", u32::MAX);
        }
        self.bytes += rows.get_array_memory_size() + keys.array().get_array_memory_size();
        self.is_write.extend(live);
        self.batches.push(rows);
        self.keys.push(keys);
        Ok(())
    }

    pub(crate) fn records(&self) -> usize {
        self.is_write.len()
    }

    /// The memory that the replay holds now or needs to finish.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes + self.records() * SORT_BYTES_PER_RECORD
    }

    /// Keeps the last change of each key.
    pub fn finish(self) -> Result<Tail> {
        let Self { batches, keys: parts, is_write, .. } = self;
        let mut tail = Tail { keys: None, index: OnceLock::new(), rows: Vec::new(), records: is_write.len() };
        let Some(keys) = Keys::concat(&parts)? else { return Ok(tail) };
        drop(parts);

        let last_changes = with_key_type!(&keys, K => last_changes::<K>(&keys));
        let mut live = vec![false; is_write.len()];
        for &record in &last_changes {
            live[record as usize] = is_write[record as usize];
        }
        tail.keys = Some(keys.take(last_changes)?);
        let mut live = &live[..];
        for batch in batches {
            let marks;
            (marks, live) = live.split_at(batch.num_rows());
            tail.rows.extend(Some(keep(&batch, marks)?).filter(|rows| rows.num_rows() > 0));
        }
        Ok(tail)
    }
}

/// The position of each key's last record, in key order.
fn last_changes<'a, K: Key<'a>>(keys: &'a Keys) -> Vec<u32> {
    let (key, count) = (K::reader(keys), keys.len());
    // An update is two neighbouring records of one key, so this halves the sort.
    let may_be_last = |&record: &usize| record + 1 == count || key(record) != key(record + 1);
    let mut records: Vec<(K, u32)> =
        (0..count).filter(may_be_last).map(|record| (key(record), record as u32)).collect();
    records.sort_unstable_by_key(|&(key, _)| key);
    let last = |same_key: &[(K, u32)]| same_key.iter().map(|&(_, record)| record).max();
    records.chunk_by(|a, b| a.0 == b.0).filter_map(last).collect()
}

impl Tail {
    /// The last row of each key that ends alive, in log order.
    pub fn rows(&self) -> &[RecordBatch] {
        &self.rows
    }

    /// How many change records were replayed.
    pub(crate) fn records(&self) -> usize {
        self.records
    }

    pub(crate) fn key_count(&self) -> usize {
        self.keys.as_ref().map_or(0, Keys::len)
    }

    pub(crate) fn bytes(&self) -> usize {
        let keys = self.keys.as_ref().map_or(0, |keys| keys.array().get_array_memory_size());
        keys + self.rows.iter().map(RecordBatch::get_array_memory_size).sum::<usize>()
    }

    /// Unmarks the rows whose key the tail touches in any way. Returns how many were live.
    pub fn suppress(&self, batch: &mut Marked) -> usize {
        let Some(keys) = &self.keys else { return 0 };
        let before = count_live(&batch.live);
        with_key_type!(keys, K => {
            let (lake, tail) = (K::reader(&batch.keys), K::reader(keys));
            let live = &mut batch.live[..];
            if batch.is_sorted {
                for_each_shared((lake, 0..live.len()), (tail, 0..keys.len()), |row| live[row] = false);
            } else {
                let (hasher, index) = self.index.get_or_init(|| hash_index(tail, keys.len()));
                for (row, is_live) in live.iter_mut().enumerate() {
                    let key = lake(row);
                    *is_live &= index.find(hasher.hash_one(key), |&at| tail(at as usize) == key).is_none();
                }
            }
        });
        before - count_live(&batch.live)
    }
}

fn hash_index<'a, K: Key<'a>>(key: impl Fn(usize) -> K, count: usize) -> (RandomState, HashTable<u32>) {
    let (hasher, mut index) = (RandomState::default(), HashTable::with_capacity(count));
    let hash = |at: &u32| hasher.hash_one(key(*at as usize));
    for at in 0..count as u32 {
        index.insert_unique(hash(&at), at, hash);
    }
    (hasher, index)
}
