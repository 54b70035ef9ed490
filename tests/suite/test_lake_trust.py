"""A lake is merged only if it holds what Fluss says it holds."""

import json
import shutil

import pytest

from cluster import COMPACTED
from hosts.c_abi import Code, LaketailError, Scanner
from support import DISABLED, ID_VALUE, REQUIRED, assert_same_rows, fails, plan_of, read
from test_cli import laketail

PARTITIONED = {"p": "STRING", **ID_VALUE}
KINDS = pytest.mark.parametrize("key", [[], ["id"]], ids=["log", "keyed"])
#: The options under which Paimon keeps another row than Fluss does, or reads from somewhere else.
CHANGE_ROWS = {
    "merge-engine",
    "ignore-delete",
    "deduplicate.ignore-delete",
    "first-row.ignore-delete",
    "partial-update.ignore-delete",
    "sequence.field",
    "rowkind.field",
    "record-level.expire-time",
    "branch",
    "upsert-key",
}


def explain(cluster, table, *options):
    flags = [f"--option={option}" for option in options]
    return laketail("explain", cluster.uri, f"SELECT * FROM {table.name}", *flags).stdout.decode()


@KINDS
def test_the_lake_of_an_earlier_table_of_that_name_is_not_merged(host, cluster, tmp_path, key):
    old = cluster.create(ID_VALUE, key=key)
    old.put((1, -1), (7, -7))
    old.tier()
    shutil.copytree(cluster.lake_folder(old), tmp_path / "db.db" / old.table)
    old.call("drop")
    table = cluster.create(ID_VALUE, key=key, name=old.name)
    table.put((1, 1), (2, 2))
    table.tier()
    table.put((3, 3))
    backup = {"fluss.lake.paimon.warehouse": str(tmp_path)}
    assert_same_rows(read(host, cluster, table, options=backup), table.rows)
    with fails(Code.STALE, "belongs to another table"):
        plan_of(host, cluster, table, options={**backup, **REQUIRED})
    with fails(Code.STALE, "belongs to another table"):
        host.plan(cluster.uri, f"SELECT * FROM {table.name}$lake", backup)


@KINDS
def test_a_partition_that_only_the_lake_has_expired(host, cluster, key):
    expiry = {"paimon.partition.expiration-time": "1d", "paimon.partition.timestamp-formatter": "yyyyMMdd"}
    table = cluster.create(PARTITIONED, key=key and ["p", *key], partitioned_by=["p"], properties=expiry)
    table.put(*((day, n, n) for day in ("20200101", "29990101") for n in range(10)))
    table.tier()
    table.call("expire_lake_partitions")
    assert not any("20200101" in file["path"] for file in table.lake_files())
    for row in [("29990101", 10, 10), ("20200101", 10, 10)]:
        table.put(row)
        assert_same_rows(read(host, cluster, table), table.rows)
        table.tier()
        assert_same_rows(read(host, cluster, table), table.rows)


def test_an_alias_of_ignore_delete(host, cluster):
    properties = {**COMPACTED, "paimon.partial-update.ignore-delete": "true"}
    table = cluster.create(ID_VALUE, key=["id"], properties=properties)
    table.put((1, 1), (2, 2))
    table.tier()
    table.delete((1,))
    table.tier()
    assert read(host, cluster, table) == [(2, 2)]


def test_each_of_paimons_options_is_known_to_be_harmless_or_stops_the_merge(host, cluster):
    table = cluster.create(ID_VALUE, key=["id"])
    table.put((1, 1))
    table.tier()
    # An earlier schema's options count too, and no reader acts on them, so any value will do.
    table.call("change_lake_type", column="v", type="BIGINT")
    first = cluster.lake_folder(table) / "schema/schema-0"
    schema, names, refused = json.loads(first.read_text()), table.call("lake_option_names"), set()
    for name in [*names, "an-option-of-a-later-release"]:
        first.write_text(json.dumps({**schema, "options": {**schema["options"], name: "1"}}))
        try:
            plan_of(host, cluster, table, "id", REQUIRED)
        except LaketailError as error:
            assert f"`{name}`" in str(error)
            refused.add(name)
    assert refused >= (CHANGE_ROWS & set(names)) | {"an-option-of-a-later-release"}
    assert len(names) > 300 and len(refused) < len(names) / 10, refused


@KINDS
def test_a_snapshot_that_another_job_has_expired(host, cluster, key):
    table = cluster.create(ID_VALUE, key=key, bucket_key=["id"])
    for n in range(6):
        table.put((n, n))
        table.tier()
    table.call("compact_lake")
    table.call("expire_lake_snapshots")
    table.put((9, 9))
    assert_same_rows(read(host, cluster, table), table.rows)
    assert "degraded: lake-expired" in explain(cluster, table)


@pytest.mark.parametrize("option", [{"manifest.format": "orc"}, {"manifest.compression": "bzip2"}], ids=str)
def test_manifests_that_cannot_be_read_leave_fluss_unless_only_the_lake_has_some_rows(host, cluster, option):
    properties = {f"paimon.{name}": value for name, value in option.items()}
    table = cluster.create(PARTITIONED, key=["p", "id"], partitioned_by=["p"], properties=properties)
    table.put(("a", 1, 1), ("b", 2, 2))
    table.tier()
    assert_same_rows(read(host, cluster, table), table.rows)
    table.drop_partition({"p": "a"})
    with pytest.raises(LaketailError, match="only the lake has the rows of dropped partitions"):
        plan_of(host, cluster, table)


@KINDS
def test_a_partition_that_was_dropped_and_made_again(host, cluster, key):
    table = cluster.create(PARTITIONED, key=key and ["p", *key], partitioned_by=["p"], buckets=3)
    table.put(*(("a", n, 0) for n in range(30)))
    table.tier()
    table.drop_partition({"p": "a"})
    table.put(("a", 1, 1))
    for _ in ("before tiering", "after tiering"):
        for mode in ({}, REQUIRED):
            assert_same_rows(read(host, cluster, table, options=mode), table.rows)
        if key:
            table.put(("a", 1, 2))
            with fails(Code.LIMIT_EXCEEDED, "re-created"):
                plan_of(host, cluster, table, options={"fluss.union_read.max_tail_rows": "1"})
        table.tier()
    assert read(host, cluster, table, "id", DISABLED) == [(1,)]


@pytest.mark.parametrize("name", ["scan.snapshot-id", "warehose"])
def test_a_lake_option_that_would_be_ignored_is_refused(host, cluster, orders, name):
    with pytest.raises(LaketailError, match=f"fluss.lake.paimon.{name}"):
        plan_of(host, cluster, orders, options={f"fluss.lake.paimon.{name}": "1"})


def test_a_hint_is_refused_and_a_comment_is_not(host, cluster, orders):
    with fails(Code.UNSUPPORTED, "hint"):
        host.plan(cluster.uri, f"SELECT * FROM {orders.name} /*+ OPTIONS('scan.snapshot-id'='1') */")
    plan = host.plan(cluster.uri, f"SELECT * FROM {orders.name} /* all + more */")
    assert_same_rows(Scanner(host).rows(plan.ranges), orders.rows)


def test_explain_says_how_the_two_reads_can_differ(cluster):
    table = cluster.create(PARTITIONED, partitioned_by=["p"])
    assert "changes not yet tiered went with it" in explain(cluster, table)
    disabled = explain(cluster, table, "fluss.union_read.mode=disabled")
    assert "expired from Fluss's log" in disabled and "dropped partitions" in disabled


def test_a_lake_that_is_not_mounted_is_named(host, cluster, orders, tmp_path):
    with fails(Code.NOT_FOUND, str(tmp_path / "absent"), "may not be mounted here"):
        plan_of(host, cluster, orders, options={"fluss.lake.paimon.warehouse": str(tmp_path / "absent")})
    range_ = {**plan_of(host, cluster, orders).ranges[0], "lake.table_path": str(tmp_path / "absent")}
    with fails(Code.STALE, str(tmp_path / "absent"), "may not be mounted here"):
        Scanner(host).rows([range_])
