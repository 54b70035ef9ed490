//! Each rule, on made-up splits and offsets of one partition with two buckets.

use std::collections::HashMap;

use super::*;
use crate::error::{Result, error};
use crate::plan::decision::{Decision, Degraded};
use crate::plan::options::Options;
use crate::range::{Bucket, Cluster, LakePart, LakeRef, RangeKind, Span, TableRef};
use crate::source::lake::{Fidelity, PartitionValue, Reason, Split};

const PARTITION: Option<i64> = Some(5);

/// By default a primary-key table. Each bucket has 10 records in the lake; the first has 3 more in its log.
struct Case {
    is_keyed: bool,
    options: Vec<(&'static str, &'static str)>,
    splits: Vec<Split>,
    fidelity: Fidelity,
    live: Live,
}

fn bucket(id: i32) -> Bucket {
    Bucket { partition: PARTITION, id }
}

fn split(partition: &str, bucket: i32) -> Split {
    let range = LakeRef {
        table_path: None,
        schema_id: None,
        part: LakePart::Split(Vec::new()),
        options: Default::default(),
        has_strict_times: false,
        token_for: None,
    };
    Split {
        partition: vec![Some(PartitionValue::Bytes(partition.into()))],
        bucket,
        bucket_count: 2,
        folder: partition.into(),
        rows: 10,
        records: 10,
        has_orc_files: false,
        range: Some(range),
    }
}

impl Case {
    fn new() -> Self {
        let logs = [(0, 13), (1, 10)].map(|(id, stop)| Span { bucket: bucket(id), start: 0, stop }).into();
        Self {
            is_keyed: true,
            options: Vec::new(),
            splits: vec![split("live", 0), split("live", 1)],
            fidelity: Fidelity { counts_records: true, ..Fidelity::default() },
            live: Live { logs, ends: [(bucket(0), 10), (bucket(1), 10)].into(), ..Live::default() },
        }
    }

    fn of_log() -> Self {
        Self { is_keyed: false, ..Self::new() }
    }

    /// The ranges, then the buckets that come from Fluss alone, then the label of any fallback.
    fn describe(self, decide: impl FnOnce(Rules<'_>, MatchedLake, &Live) -> Result<Decision>) -> String {
        let options =
            Options::parse(&self.options.iter().map(|&(name, value)| (name.into(), value.into())).collect())
                .unwrap();
        let cluster = Cluster { servers: Vec::new(), login: None, storage: Default::default() };
        let table = TableRef::named(cluster, "db.t".parse().unwrap(), Default::default());
        let key = Vec::from_iter(self.is_keyed.then(|| "id".to_owned()));
        let rules = Rules { options: &options, table: &table, key: &key };
        let partitions = HashMap::from([(
            split("live", 0).partition,
            LivePartition { id: PARTITION, bucket_count: 2, buckets: vec![0, 1] },
        )]);
        let decided = MatchedLake::new(rules, self.splits, self.fidelity, &partitions)
            .and_then(|lake| decide(rules, lake, &self.live));
        let decision = match decided {
            Ok(decision) => decision,
            Err(error) => return format!("{:?}", error.kind()),
        };
        let ranges = decision.ranges.iter().map(|(kind, _)| match kind {
            RangeKind::Log { span, .. } => format!("LOG:{}..{}", span.start, span.stop),
            RangeKind::PkTail(tail) => format!("PK_TAIL:{}..{}", tail.span.start, tail.span.stop),
            other => other.name().to_owned(),
        });
        let whole = decision.whole_buckets.iter().map(|bucket| format!("whole:{}", bucket.id));
        Vec::from_iter(ranges.chain(whole).chain(decision.degraded.map(|degraded| degraded.label.to_owned())))
            .join(" ")
    }

    fn plan(self) -> String {
        self.describe(with_lake)
    }

    fn plan_with_an_expired_lake(self) -> String {
        self.describe(|rules, _, live| {
            without_lake(rules, Degraded { label: "gone", reason: error!(Stale, "gone") }, live)
        })
    }
}

#[test]
fn only_a_bucket_with_a_tail_is_suppressed() {
    assert_eq!(Case::new().plan(), "LAKE_SUPPRESS LAKE PK_TAIL:10..13");
    assert_eq!(Case::of_log().plan(), "LAKE LAKE LOG:10..13");
}

#[test]
fn a_long_log_is_cut() {
    let case = Case { options: vec![("laketail.log_range_rows", "2")], ..Case::of_log() };
    assert_eq!(case.plan(), "LAKE LAKE LOG:10..12 LOG:12..13");
}

#[test]
fn a_fallback_keeps_the_partitions_that_only_the_lake_has() {
    let mut case = Case { options: vec![("fluss.union_read.max_tail_rows", "2")], ..Case::new() };
    case.splits.push(split("dropped", 0));
    case.live.dropped.insert(4);
    assert_eq!(case.plan(), "LAKE whole:0 whole:1 tail-too-large");
}

#[test]
fn required_forbids_a_fallback() {
    let mut case = Case { options: vec![("fluss.union_read.mode", "required")], ..Case::new() };
    case.fidelity.disagreement = Some(Reason { label: "lake-options", text: String::new() });
    assert_eq!(case.plan(), "Unsupported");
}

#[test]
fn an_expired_tail_falls_back_only_if_there_are_kv_snapshots() {
    for (mut case, expected) in [(Case::new(), "whole:0 whole:1 tail-truncated"), (Case::of_log(), "Stale")] {
        case.live.logs[0].start = 11;
        assert_eq!(case.plan(), expected);
    }
}

#[test]
fn a_partition_that_the_lake_has_lost_comes_from_fluss() {
    assert_eq!(Case { splits: Vec::new(), ..Case::new() }.plan(), "whole:0 whole:1 lake-incomplete");
    assert_eq!(Case { splits: Vec::new(), ..Case::of_log() }.plan(), "LOG:0..13 LOG:0..10 lake-incomplete");
}

#[test]
fn the_whole_log_of_a_partition_that_was_made_again_lies_over_its_old_rows() {
    let made_again = |options| {
        let mut case = Case { options, ..Case::new() };
        case.live.ends.clear();
        case.live.dropped.insert(4);
        case.plan()
    };
    assert_eq!(made_again(Vec::new()), "LAKE_SUPPRESS LAKE_SUPPRESS PK_TAIL:0..13 PK_TAIL:0..10");
    assert_eq!(made_again(vec![("fluss.union_read.max_tail_rows", "2")]), "LimitExceeded");
}

#[test]
fn another_number_of_buckets_matters_only_with_a_key() {
    for (mut case, expected) in [(Case::new(), "Unsupported"), (Case::of_log(), "LAKE LAKE LOG:10..13")] {
        case.splits[0].bucket_count = 3;
        assert_eq!(case.plan(), expected);
    }
}

#[test]
fn fluss_stands_in_for_an_unusable_lake_only_if_it_has_every_row() {
    assert_eq!(Case::new().plan_with_an_expired_lake(), "whole:0 whole:1 gone");
    let mut trimmed = Case::of_log();
    trimmed.live.logs[0].start = 1;
    assert_eq!(trimmed.plan_with_an_expired_lake(), "Stale");
    let mut dropped = Case::new();
    dropped.live.dropped.insert(4);
    assert_eq!(dropped.plan_with_an_expired_lake(), "Stale");
}
