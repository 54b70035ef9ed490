"""Doris's three forms of lake range, and lakes of every kind."""

import base64
import itertools
import random
from pathlib import Path

import pytest

from hosts import ROOT
from hosts.c_abi import Code, Scanner
from servers.rest_catalog import rest_catalog, rest_options
from support import (
    DELETION_VECTORS,
    ID_VALUE,
    REQUIRED,
    assert_modes_agree,
    assert_same_rows,
    damage_file,
    fails,
    plan_of,
    read,
)

SMALL_GROUPS = {
    "parquet": {"paimon.parquet.block.size": "8192", "paimon.parquet.page.size": "1024"},
    "orc": {
        "paimon.file.format": "orc",
        "paimon.orc.stripe.size": "8192",
        "paimon.orc.stripe.row.count": "2000",
    },
}


def slice_of(file, start=0, size=-1):
    deletions = {f"lake.deletion_file.{key}": str(value) for key, value in file.get("deletions", {}).items()}
    keys = {"path": file["path"], "start_offset": start, "size": size, "schema_id": file["schema_id"]}
    return {
        "fluss.range_type": "LAKE",
        **{f"lake.file.{key}": str(value) for key, value in keys.items()},
        **deletions,
    }


def with_deletion_vectors(cluster, properties):
    table, rng = (
        cluster.create(ID_VALUE, key=["id"], properties={**DELETION_VECTORS, **properties}),
        random.Random(0),
    )
    table.put(*((n, rng.getrandbits(31)) for n in range(20_000)))
    table.tier()
    table.write((rng.choice(["upsert", "delete"]), (n, -1)) for n in rng.sample(range(20_000), 700))
    table.tier()
    assert any("deletions" in file for file in table.lake_files())
    return table


@pytest.mark.parametrize("format_", SMALL_GROUPS)
def test_adjacent_slices_give_each_row_once_for_any_cut(host, cluster, format_):
    table, rng = with_deletion_vectors(cluster, SMALL_GROUPS[format_]), random.Random(0)
    scanner, filled = Scanner(host), 0
    for cuts in (0, 1, 2, 7, 60):
        rows = []
        for file in table.lake_files():
            edges = [0, *sorted(rng.sample(range(1, file["size"]), cuts)), file["size"]]
            parts = [
                scanner.rows([slice_of(file, start, end - start)]) for start, end in itertools.pairwise(edges)
            ]
            rows, filled = rows + sum(parts, []), max(filled, sum(map(bool, parts)))
        assert_same_rows(rows, table.rows)
    assert filled > 3

    table.put(*((n, -2) for n in range(0, 21_000, 9)))
    assert_modes_agree(host, cluster, table)
    *suppress, tail = plan_of(host, cluster, table).ranges
    keys = {key: value for key, value in suppress[0].items() if key.startswith("fluss.")}
    halves = [
        {**slice_of(file, *half), **keys} for file in table.lake_files() for half in ((0, 9000), (9000, -1))
    ]
    assert_same_rows(scanner.rows([*halves, tail]), table.rows)


def test_deletion_vectors_of_64_bits_and_damaged_ones(host, cluster):
    table = with_deletion_vectors(cluster, {"paimon.deletion-vectors.bitmap64": "true"})
    assert_same_rows(read(host, cluster, table), table.rows)
    assert len(read(host, cluster, table, "count(*)")) == len(table.rows)
    (path,) = {file["deletions"]["path"] for file in table.lake_files() if "deletions" in file}
    damage_file(Path(path), "flipped")
    with fails(Code.CORRUPT, "deletion file", "checksum"):
        read(host, cluster, table)


def test_a_java_serialized_split_needs_nothing_else(host, cluster):
    table = cluster.create({"p": "STRING", **ID_VALUE}, key=["p", "id"], partitioned_by=["p"], buckets=2)
    for value in range(6):
        table.put(*(("ab"[n % 2], n, value) for n in range(0, 100, value + 1)))
        table.tier()
    splits = [split["java"] for split in table.call("lake_splits")]
    assert_same_rows(
        Scanner(host).rows({"fluss.range_type": "LAKE", "lake.split": split} for split in splits), table.rows
    )
    whole = base64.b64decode(splits[0])
    for broken in (
        whole[:-1],
        whole + b"x",
        whole.replace(b"DataSplit", b"DataSplat"),
        whole[:-1] + b"\x73\x78",
    ):
        with fails(Code.INVALID_INPUT, "lake.split.*Java"):
            Scanner(host).open({"fluss.range_type": "LAKE", "lake.split": base64.b64encode(broken).decode()})


@pytest.mark.parametrize("format_", ["parquet", "orc"])
def test_columns_are_matched_by_id_after_a_rename_or_a_wider_type(host, cluster, format_):
    table = cluster.create(
        {**ID_VALUE, "s": "STRING"}, key=["id"], properties={"paimon.file.format": format_}
    )
    table.put((1, 1, "a"), (2, 2, "b"))
    table.tier()
    (first,) = table.lake_files()
    table.put((2, 3, "c"))
    table.tier()
    (planned,) = plan_of(host, cluster, table).ranges
    table.call("evolve_lake", rename="s", to="text", widen="v")
    scanner, latest = Scanner(host), {**planned, "lake.schema_id": "1"}
    assert sorted(scanner.rows([{**latest, "required_fields": "text"}])) == [("a",), ("c",)]
    assert sorted(scanner.rows([{**latest, "required_fields": "v,text"}])) == [(1, "a"), (3, "c")]
    assert scanner.rows([slice_of(first)]) == [(1, 1, "a"), (2, 2, "b")]
    assert str(scanner.schema.field("v").type) == "int64"
    assert_same_rows(scanner.rows([planned]), table.rows)
    for columns, named in (("s", "no column `s`"), ("v", "column `v`")):
        with fails(Code.STALE, named):
            plan_of(host, cluster, table, columns)


@pytest.mark.parametrize(
    ("option", "value", "in_lake"),
    [("ignore-delete", "true", [(1, 1), (2, 2)]), ("merge-engine", "partial-update", [(1, 1), (2, 2)])],
)
def test_options_under_which_the_lake_differs_from_fluss(host, cluster, option, value, in_lake):
    properties = {"paimon.ignore-delete": "true", f"paimon.{option}": value}
    table = cluster.create(ID_VALUE, key=["id"], properties=properties)
    table.put((1, 1), (2, 2))
    table.tier()
    table.write([("delete", (1,)), ("upsert", (2, None if option == "merge-engine" else 2))])
    table.tier()
    assert read(host, cluster, table) == table.rows
    with fails(Code.UNSUPPORTED, "may differ"):
        plan_of(host, cluster, table, options=REQUIRED)
    assert (
        sorted(Scanner(host).rows(host.plan(cluster.uri, f"SELECT * FROM {table.name}$lake").ranges))
        == in_lake
    )


def test_a_rest_catalog(host, cluster, orders):
    with rest_catalog(cluster.lake_folder(orders)) as uri:
        plan = plan_of(host, cluster, orders, options=rest_options(uri))
    assert_same_rows(Scanner(host).rows(plan.ranges), orders.rows)


@pytest.mark.parametrize("token", ["unknown", "no-grants"])
def test_a_rest_catalog_that_refuses_the_login(host, cluster, orders, token):
    with rest_catalog(cluster.lake_folder(orders)) as uri, fails(Code.PERMISSION_DENIED):
        plan_of(host, cluster, orders, options=rest_options(uri, token))


def test_hdfs_is_refused_by_name(host, cluster, orders):
    with fails(Code.UNSUPPORTED, "HDFS"):
        plan_of(host, cluster, orders, options={"fluss.lake.paimon.warehouse": "hdfs://127.0.0.1:1/lake"})
    with fails(Code.UNSUPPORTED, "HDFS"):
        Scanner(host).open(slice_of({"path": "hdfs://127.0.0.1:1/t/bucket-0/a.orc", "schema_id": 0}))


@pytest.mark.parametrize("options", [{}, {"paimon.sequence.field": "v"}], ids=["ours", "the crate's"])
def test_an_orc_type_that_contains_itself_is_an_error_for_either_merge(host, cluster, options):
    table = cluster.create(ID_VALUE, key=["id"], properties={"paimon.file.format": "orc", **options})
    for value in (1, 2):
        table.put((1, value), (2, value))
        table.tier()
    ranges = host.plan(cluster.uri, f"SELECT * FROM {table.name}$lake").ranges
    assert_same_rows(Scanner(host).rows(ranges), table.rows)
    file = table.lake_files()[0]
    ending = (ROOT / "fuzz/corpus/orc/type-in-itself").read_bytes()
    Path(file["path"]).write_bytes(ending.rjust(file["size"], b"\0"))
    with fails(Code.CORRUPT, "do not form a tree"):
        Scanner(host).rows(ranges)
