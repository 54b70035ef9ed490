//! The merge and decode kernels, on rows that are already in memory.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use criterion::{Criterion, Throughput};
use laketail::kernels::{Changes, IpcDecoder, KeyLayout, Marked, Replay, Run, RunMerge};
use rand::prelude::*;

const KEYS: usize = 500_000;
const BATCH_ROWS: usize = 8192;

/// The column `number`, the column `text`, and both.
const KEY_SHAPES: [(&str, &[usize]); 3] = [("integer", &[0]), ("string", &[1]), ("composite", &[1, 0])];

fn rows(keys: &[usize]) -> RecordBatch {
    RecordBatch::try_from_iter([
        ("number", Arc::new(Int64Array::from_iter_values(keys.iter().map(|&key| key as i64))) as ArrayRef),
        (
            "text",
            Arc::new(StringArray::from_iter_values(keys.iter().map(|key| format!("customer-{key:09}")))),
        ),
    ])
    .expect("columns of one length")
}

/// `count` of the keys, drawn evenly.
fn batches(count: usize, sorted: bool, seed: u64) -> Vec<RecordBatch> {
    let mut keys = rand::seq::index::sample(&mut StdRng::seed_from_u64(seed), KEYS, count).into_vec();
    if sorted {
        keys.sort_unstable();
    }
    keys.chunks(BATCH_ROWS).map(rows).collect()
}

fn writes(rows: RecordBatch) -> Changes {
    Changes { rows, retractions: None }
}

fn merge(criterion: &mut Criterion) -> laketail::Result<()> {
    let log = batches(KEYS / 10, false, 0);
    let runs = [batches(KEYS / 10, true, 1), batches(KEYS / 10, true, 2), batches(KEYS, true, 3)];
    for (shape, key) in KEY_SHAPES {
        let layout = KeyLayout::new(log[0].schema_ref(), key)?;
        let lower_bound = layout.encode(rows(&[0]).project(key)?.columns())?;
        let replay = || {
            let mut replay = Replay::new(layout.clone());
            log.iter().try_for_each(|batch| replay.push(writes(batch.clone())))?;
            replay.finish(&Default::default())
        };
        let tail = replay()?;
        let run = |batches: &Vec<RecordBatch>| Run {
            name: String::new(),
            lower_bound: lower_bound.clone(),
            batches: Marked::each(
                Box::new(batches.clone().into_iter().map(|batch| Ok(writes(batch)))),
                &layout,
            ),
        };
        let kept_rows = |batch: laketail::Result<Marked>| batch?.finish(&[0, 1]).map(|rows| rows.num_rows());
        let suppressed = |batch: &RecordBatch| {
            let mut batch = Marked::new(writes(batch.clone()), &layout)?;
            tail.suppress(&mut batch, &Default::default())?;
            Ok(batch)
        };

        let mut group = criterion.benchmark_group(shape);
        group.throughput(Throughput::Elements(KEYS as u64 / 10));
        group.bench_function("replay a tail", |bencher| bencher.iter(|| replay().expect("a tail")));
        group.throughput(Throughput::Elements(KEYS as u64));
        group.bench_function("suppress a 10% tail", |bencher| {
            bencher.iter(|| {
                runs[2].iter().map(suppressed).map(kept_rows).sum::<Result<usize, _>>().expect("rows")
            })
        });
        group.bench_function("merge three runs", |bencher| {
            let merged = || RunMerge::new(runs.iter().map(run).collect());
            bencher.iter(|| merged().map(kept_rows).sum::<Result<usize, _>>().expect("rows"))
        });
    }
    Ok(())
}

fn decode(criterion: &mut Criterion) -> laketail::Result<()> {
    let mut group = criterion.benchmark_group("decode");
    for (name, codec) in
        [("zstd", Some(CompressionType::ZSTD)), ("lz4", Some(CompressionType::LZ4_FRAME)), ("none", None)]
    {
        for count in [100, BATCH_ROWS] {
            let batch = &batches(count, false, 4)[0];
            let options = IpcWriteOptions::default().try_with_compression(codec)?;
            let mut writer = StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options)?;
            // A log batch has no schema message.
            writer.get_mut().clear();
            writer.write(batch)?;
            let columns: Vec<_> =
                batch.columns().iter().map(|column| (column.data_type().clone(), true)).collect();
            let mut decoder = IpcDecoder::default();
            group.throughput(Throughput::Elements(count as u64));
            group.bench_function(format!("{name}, {count} rows"), |bencher| {
                bencher.iter(|| decoder.decode(writer.get_ref(), &columns, count).expect("a valid message"))
            });
        }
    }
    Ok(())
}

fn main() -> laketail::Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    merge(&mut criterion)?;
    decode(&mut criterion)?;
    criterion.final_summary();
    Ok(())
}
