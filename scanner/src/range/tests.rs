use proptest::prelude::*;

use super::*;

fn suppress_range() -> Properties {
    [
        ("fluss.range_type", "LAKE_SUPPRESS"),
        ("fluss.db_name", "shop"),
        ("fluss.table_name", "orders"),
        ("fluss.client.bootstrap.servers", "a:9123, [::1]:9124"),
        ("fluss.union.tail", ":0:100:105"),
        ("fluss.union.pk_names_base64", "$aWQ="),
        ("fluss.union.pk_names", "ignored"),
        ("fluss.union.max_tail_rows", "2000000"),
        ("lake.table_path", "/warehouse/shop.db/orders"),
        ("lake.schema_id", "0"),
        ("lake.split", "AAEC"),
    ]
    .map(|(key, value)| (key.to_owned(), value.to_owned()))
    .into()
}

fn with(changes: &[(&str, &str)]) -> Properties {
    let mut range = suppress_range();
    range.extend(changes.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())));
    range
}

#[test]
fn doris_keys_are_parsed() {
    let RangeKind::LakeSuppress { tail, key, split } = Range::parse(&suppress_range()).unwrap().kind else {
        panic!("another kind");
    };
    assert_eq!(key, ["id"]);
    assert_eq!(tail.span, Span { bucket: Bucket { partition: None, id: 0 }, start: 100, stop: 105 });
    assert_eq!(tail.max_records, Some(2_000_000));
    assert_eq!(tail.table.cluster.servers, ["a:9123", "[::1]:9124"]);
    assert_eq!(split.part, LakePart::Split(vec![0, 1, 2]));
}

#[test]
fn an_empty_column_list_differs_from_none() {
    let columns = |changes| Range::parse(&with(changes)).unwrap().wanted.columns;
    assert_eq!(columns(&[]), None);
    assert_eq!(columns(&[("required_fields", "")]), Some(vec![]));
    assert_eq!(columns(&[("required_fields_base64", "")]), Some(vec![]));
    assert_eq!(
        columns(&[("required_fields", "a"), ("required_fields_base64", "$cw==")]),
        Some(vec!["s".into()])
    );
}

#[test]
fn a_malformed_key_is_named() {
    for (key, value) in [
        ("fluss.range_type", "UNION_PK"),
        ("fluss.range_type", ""),
        ("fluss.union.tail", "0:100:105"),
        ("fluss.union.tail", ":0:105:105"),
        ("fluss.union.tail", "-1:0:1:2"),
        ("fluss.union.pk_names_base64", "aWQ="),
        ("fluss.union.max_tail_rows", "0"),
        ("fluss.client.bootstrap.servers", "host"),
        ("fluss.client.bootstrap.servers", "host:0"),
        ("fluss.table_id", "1.5"),
        ("lake.split", "not base64"),
        ("laketail.limit", "-1"),
    ] {
        let error = Range::parse(&with(&[(key, value)])).unwrap_err().to_string();
        assert!(error.contains(key), "{key}={value}: {error}");
    }
}

#[test]
fn secrets_are_never_printed() {
    let range = Range::parse(&with(&[
        ("fluss.client.security.sasl.username", "ann"),
        ("fluss.client.client.security.sasl.password", "hunter2"),
        ("fluss.lake.paimon.s3.secret-key", "hunter2"),
        ("fluss.lake.paimon.fs.oss.accessKeyId", "hunter2"),
        ("fluss.lake.paimon.uri", "http://ann:hunter2@catalog"),
        ("fluss.lake.paimon.s3.region", "north"),
    ]))
    .unwrap();
    let printed = range.print();
    assert!(!format!("{printed:?} {range:?}").contains("hunter2"));
    assert_eq!(printed["fluss.lake.paimon.s3.region"], "north");
    assert_eq!(printed["fluss.client.client.security.sasl.username"], "ann");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn printing_and_parsing_agree(
        names in prop::collection::vec("[a-c,$ é]{1,4}", 1..4),
        partition in prop::option::of(0..i64::MAX),
        start in 0..1000i64,
        kind in 0..6usize,
    ) {
        let RangeKind::LakeSuppress { split, mut tail, .. } = Range::parse(&suppress_range()).unwrap().kind else {
            unreachable!()
        };
        tail.span = Span { bucket: Bucket { partition, id: 3 }, start, stop: 1000 };
        let kinds = [
            RangeKind::Log { table: tail.table.clone(), span: tail.span },
            RangeKind::PkTail(tail.clone()),
            RangeKind::PkFull { snapshot_id: partition, log: TailRef { max_records: None, ..tail.clone() } },
            RangeKind::Lake(LakeRef {
                part: LakePart::Slice(FileSlice {
                    path: "/a.orc".into(),
                    start: start as u64,
                    length: partition.map(i64::cast_unsigned),
                    schema_id: 1,
                    deletions: Some(Deletions { path: "/index".into(), offset: 1, length: 20 }),
                }),
                ..split.clone()
            }),
            RangeKind::Lake(split.clone()),
            RangeKind::LakeSuppress { split, tail, key: names.clone() },
        ];
        let range = Range { kind: kinds[kind].clone(), wanted: Wanted { columns: Some(names), condition: Some("a = 1".into()), times: if true { crate::columns::TimeStyle::Text } else { Default::default() }, selects_one: false }, limit: Some(7) };
        prop_assert_eq!(Range::parse(&range.print()).unwrap(), range);
    }
}
