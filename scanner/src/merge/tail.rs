//! The top layer: a log tail replayed to the last change of each key.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use arrow::array::RecordBatch;
use arrow::compute::interleave_record_batch;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Marked;
use super::intersect::for_each_shared;
use super::keep::{count_live, keep};
use super::keys::{Key, KeyLayout, Keys, with_key_type};
use crate::columns::Changes;
use crate::error::{Result, bail};
use crate::host::Cancellation;

/// What sorting needs for each record, beside its key.
const SORT_BYTES_PER_RECORD: usize = 32;
const INDEX_BYTES_PER_KEY: usize = 12;
/// Keys that are sorted or hashed between two looks at the cancel flag.
const KEYS_PER_STEP: usize = 1 << 17;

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

    fn records(&self) -> usize {
        self.is_write.len()
    }

    /// The memory that the replay holds now or needs to finish.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes + self.records() * SORT_BYTES_PER_RECORD
    }

    /// Keeps the last change of each key.
    pub fn finish(self, cancellation: &Cancellation) -> Result<Tail> {
        let Self { batches, keys: parts, is_write, .. } = self;
        let mut tail = Tail { keys: None, index: OnceLock::new(), rows: Vec::new() };
        let Some(keys) = Keys::concat(&parts, cancellation)? else { return Ok(tail) };
        drop(parts);

        let last_changes = with_key_type!(&keys, K => last_changes::<K>(&keys, cancellation))?;
        let (mut live, mut parts) = (vec![false; is_write.len()], Vec::new());
        for records in last_changes.chunks(KEYS_PER_STEP) {
            cancellation.check()?;
            for &record in records {
                live[record as usize] = is_write[record as usize];
            }
            parts.push(keys.take(records.to_vec())?);
        }
        drop((keys, last_changes));
        tail.keys = Keys::concat(&parts, cancellation)?;
        drop(parts);
        let mut live = &live[..];
        for batch in batches {
            cancellation.check()?;
            let marks;
            (marks, live) = live.split_at(batch.num_rows());
            tail.rows.extend(Some(keep(&batch, marks)?).filter(|rows| rows.num_rows() > 0));
        }
        Ok(tail)
    }

    /// Empties the replay, and gives the last change of each key in key order, in `pieces` batches.
    pub(crate) fn drain_sorted(
        &mut self,
        pieces: usize,
        cancellation: &Cancellation,
    ) -> Result<impl Iterator<Item = Result<Changes>> + use<>> {
        let Self { batches, keys, is_write, .. } = std::mem::replace(self, Self::new(self.layout.clone()));
        let sorted = Keys::concat(&keys, cancellation)?
            .map(|keys| with_key_type!(&keys, K => last_changes::<K>(&keys, cancellation)));
        let sorted = sorted.transpose()?.unwrap_or_default();
        let mut places: Vec<(u32, u32)> = Vec::with_capacity(is_write.len());
        for (batch, rows) in (0..).zip(&batches) {
            cancellation.check()?;
            places.extend((0..rows.num_rows() as u32).map(|row| (batch, row)));
        }
        let piece_rows = sorted.len().div_ceil(pieces).clamp(1, KEYS_PER_STEP);
        Ok((0..sorted.len()).step_by(piece_rows).map(move |start| {
            let records = &sorted[start..sorted.len().min(start + piece_rows)];
            let places = records.iter().map(|&record| places[record as usize]);
            let places: Vec<_> = places.map(|(batch, row)| (batch as usize, row as usize)).collect();
            let retractions = records.iter().map(|&record| !is_write[record as usize]).collect();
            Ok(Changes {
                rows: interleave_record_batch(&Vec::from_iter(&batches), &places)?,
                retractions: Some(retractions),
            })
        }))
    }
}

/// The position of each key's last record, in key order.
fn last_changes<'a, K: Key<'a>>(keys: &'a Keys, cancellation: &Cancellation) -> Result<Vec<u32>> {
    let (key, count) = (K::reader(keys), keys.len());
    // An update is two neighbouring records of one key, so this halves the sort.
    let may_be_last = |&record: &usize| record + 1 == count || key(record) != key(record + 1);
    let mut records: Vec<(K, u32)> = Vec::with_capacity(count);
    for start in (0..count).step_by(KEYS_PER_STEP) {
        cancellation.check()?;
        let step = (start..count.min(start + KEYS_PER_STEP)).filter(may_be_last);
        records.extend(step.map(|record| (key(record), record as u32)));
    }
    sort_in_steps(&mut records, cancellation)?;
    let mut last = Vec::with_capacity(records.len());
    for same_key in records.chunk_by(|a, b| a.0 == b.0) {
        if last.len().is_multiple_of(KEYS_PER_STEP) {
            cancellation.check()?;
        }
        last.extend(same_key.iter().map(|&(_, record)| record).max());
    }
    Ok(last)
}

fn sort_in_steps<K: Ord + Copy>(records: &mut [(K, u32)], cancellation: &Cancellation) -> Result<()> {
    cancellation.check()?;
    if records.len() <= 2 * KEYS_PER_STEP {
        records.sort_unstable_by_key(|&(key, _)| key);
        return Ok(());
    }
    let (below, _, above) = records.select_nth_unstable_by_key(records.len() / 2, |&(key, _)| key);
    [below, above].into_iter().try_for_each(|half| sort_in_steps(half, cancellation))
}

impl Tail {
    /// The last row of each key that ends alive, in log order.
    pub fn rows(&self) -> &[RecordBatch] {
        &self.rows
    }

    pub(crate) fn key_count(&self) -> usize {
        self.keys.as_ref().map_or(0, Keys::len)
    }

    pub(crate) fn bytes(&self) -> usize {
        let keys = self.keys.as_ref().map_or(0, |keys| keys.array().get_array_memory_size());
        keys + self.key_count() * INDEX_BYTES_PER_KEY
            + self.rows.iter().map(RecordBatch::get_array_memory_size).sum::<usize>()
    }

    /// Unmarks the rows whose key the tail touches in any way. Returns how many were live.
    pub fn suppress(&self, batch: &mut Marked, cancellation: &Cancellation) -> Result<usize> {
        let Some(keys) = &self.keys else { return Ok(0) };
        let before = count_live(&batch.live);
        with_key_type!(keys, K => {
            let (lake, tail) = (K::reader(&batch.keys), K::reader(keys));
            let live = &mut batch.live[..];
            if batch.is_sorted {
                for_each_shared((lake, 0..live.len()), (tail, 0..keys.len()), |row| live[row] = false);
            } else {
                let (hasher, index) = match self.index.get() {
                    Some(index) => index,
                    None => hash_index(tail, keys.len(), cancellation).map(|index| self.index.get_or_init(|| index))?,
                };
                for (row, is_live) in live.iter_mut().enumerate() {
                    let key = lake(row);
                    *is_live &= index.find(hasher.hash_one(key), |&at| tail(at as usize) == key).is_none();
                }
            }
        });
        Ok(before - count_live(&batch.live))
    }
}

fn hash_index<'a, K: Key<'a>>(
    key: impl Fn(usize) -> K,
    count: usize,
    cancellation: &Cancellation,
) -> Result<(RandomState, HashTable<u32>)> {
    let (hasher, mut index) = (RandomState::default(), HashTable::with_capacity(count));
    let hash = |at: &u32| hasher.hash_one(key(*at as usize));
    for at in 0..count as u32 {
        if (at as usize).is_multiple_of(KEYS_PER_STEP) {
            cancellation.check()?;
        }
        index.insert_unique(hash(&at), at, hash);
    }
    Ok((hasher, index))
}
