"""Ranges with Doris's own keys."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from hosts.c_abi import Code, Host, LaketailError, Scanner
from support import ID_VALUE, assert_same_rows, doris_range, fails, plan_of, read, wait_until

CAP = "fluss.union.max_tail_rows"


@pytest.fixture(scope="module")
def numbers(cluster):
    """Offsets 0 to 99 hold their own number, in five batches."""
    table = cluster.create({"n": "INT", "even": "BOOLEAN", "text": "STRING"}, lake=False)
    for start in range(0, 100, 20):
        table.put(*((n, n % 2 == 0, str(n)) for n in range(start, start + 20)))
    return table


@pytest.fixture(scope="module")
def changed(cluster):
    """The lake holds keys 1 to 3. Offsets 3 to 6 update 1, delete 2 and insert 4."""
    table = cluster.create(ID_VALUE, key=["id"])
    table.put((1, 10), (2, 20), (3, 30))
    table.tier()
    table.write([("upsert", (1, 11)), ("delete", (2,)), ("upsert", (4, 40))])
    return table


def test_a_log_range_is_cut_at_both_ends_and_keeps_its_order(host, cluster, numbers):
    scanner, rng = Scanner(host), random.Random(0)
    for start, stop in [
        (0, 100),
        (19, 21),
        (20, 40),
        (7, 7),
        (9, 3),
        *(rng.sample(range(101), 2) for _ in range(30)),
    ]:
        assert scanner.rows([doris_range(cluster, numbers, "LOG", start, stop)]) == numbers.rows[start:stop]
    assert scanner.rows([doris_range(cluster, numbers, "LOG", -2, 5)]) == numbers.rows[:5]


def test_columns_come_in_the_order_asked_for(host, cluster, numbers):
    def rows(**columns):
        return Scanner(host).rows([doris_range(cluster, numbers, "LOG", 3, 4, **columns)])

    assert rows(required_fields="text,n") == [("3", 3)]
    assert rows(required_fields="even, even") == [(False, False)]
    assert rows(required_fields="") == [()]
    assert rows(required_fields="text", required_fields_base64="$bg==") == [(3,)]


def test_the_server_sends_only_the_columns_asked_for(host, cluster):
    table = cluster.create({"n": "INT", "noise": "BYTES"}, lake=False)
    table.put(*((n, random.Random(n).randbytes(1000)) for n in range(100)))
    scanner = Scanner(host)
    assert len(scanner.rows(plan_of(host, cluster, table, "n").ranges)) == 100
    assert scanner.counters()["FlussLogBytesFetched"] < 10_000


def test_a_projected_batch_larger_than_a_fetch(host, cluster):
    table = cluster.create({"n": "INT", "noise": "BYTES"}, lake=False)
    table.put((1, random.Random(0).randbytes(900_000)))
    assert read(host, cluster, table, "noise") == [row[1:] for row in table.rows]


def test_a_log_range_on_a_keyed_table_gives_every_change(host, cluster, changed):
    assert Scanner(host).rows([doris_range(cluster, changed, "LOG", 3, 7)]) == [
        (1, 10),
        (1, 11),
        (2, 20),
        (4, 40),
    ]


def test_a_tail_gives_the_last_row_of_each_live_key(host, cluster, changed):
    def rows(start, stop, columns):
        return Scanner(host).rows(
            [doris_range(cluster, changed, "PK_TAIL", start, stop, required_fields=columns)]
        )

    assert rows(3, 7, "v") == [(11,), (40,)]
    # On one host, so a longer replay must not stand in for a shorter one.
    assert rows(3, 5, "v") == [(11,)]
    assert rows(3, 4, "v") == []
    assert rows(0, 7, "id") == [(3,), (1,), (4,)]


def test_scan_properties_apply_and_the_range_wins(host, cluster, numbers):
    scanner = Scanner(host, doris_range(cluster, numbers, "LOG", 0, 2, required_fields="n"))
    assert scanner.rows([{}, {"fluss.log_start_offset": "1"}]) == [(0,), (1,), (1,)]


def test_a_lake_range_needs_no_fluss(host, cluster, changed):
    planned = plan_of(host, cluster, changed).ranges[0]
    lake = {key: value for key, value in planned.items() if key.startswith("lake.")}
    assert Scanner(host).rows([{**lake, "fluss.range_type": "LAKE"}]) == [(1, 10), (2, 20), (3, 30)]


def test_suppression_with_plain_key_names_and_the_key_not_selected(host, cluster, changed):
    planned = plan_of(host, cluster, changed, "v").ranges[0]
    assert planned["fluss.union.tail"] == ":0:3:7"
    plain = {**planned, "fluss.union.pk_names_base64": "", "fluss.union.pk_names": "id"}
    scanner = Scanner(host)
    assert scanner.rows([plain]) == [(30,)]
    assert scanner.counters()["FlussUnionSuppressedRows"] == 2
    with fails(Code.INVALID_INPUT, "pk_names"):
        scanner.open({**plain, "fluss.union.pk_names": "v"})


@pytest.mark.parametrize("kind", [0, 1], ids=["LAKE_SUPPRESS", "PK_TAIL"])
def test_the_cap_counts_change_records(host, cluster, changed, kind):
    planned = plan_of(host, cluster, changed).ranges[kind]
    for _ in ("replayed", "shared"):
        with fails(
            Code.LIMIT_EXCEEDED, "bucket 0", "more than 3", "fluss.union_read.max_tail_rows", "tiering"
        ):
            Scanner(host).rows([{**planned, CAP: "3"}])
        assert Scanner(host).rows([{**planned, CAP: "4"}])


def test_a_tail_is_replayed_once_for_all_scanners(host, cluster, changed):
    scanners = [Scanner(host) for _ in range(8)]
    ranges = plan_of(host, cluster, changed).ranges * 4
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(lambda scanner, range_: scanner.rows([range_]), scanners, ranges))
    assert_same_rows(sum(parts, []), changed.rows * 4)
    assert sum(scanner.counters()["FlussUnionTailKeysRead"] for scanner in scanners) == 4
    assert sum(scanner.counters()["FlussUnionTailCacheHitCount"] for scanner in scanners) == 7


def test_unused_tails_make_room(cluster):
    table = cluster.create(ID_VALUE, key=["id"], lake=False)
    table.put(*((n, n) for n in range(20_000)))
    scanner = Scanner(Host(memory_limit="8MiB"))
    for stop in range(19_980, 20_000):
        assert sum(map(len, scanner.batches([doris_range(cluster, table, "PK_TAIL", 0, stop)]))) == stop
    assert scanner.counters()["SpilledRuns"] == 0


@pytest.mark.parametrize("kind", [0, 1], ids=["LAKE_SUPPRESS", "PK_TAIL"])
def test_each_missing_key_is_named(host, cluster, changed, kind):
    planned = plan_of(host, cluster, changed).ranges[kind]
    optional = {"required_fields", "fluss.table_id", CAP, "laketail.schema_id", "laketail.table_created_ms"}
    optional |= {"lake.table_path", "lake.schema_id"}
    for key in planned.keys() - optional:
        with fails(Code.INVALID_INPUT, key):
            Scanner(host).open({other: value for other, value in planned.items() if other != key})


@pytest.mark.parametrize(
    ("key", "value", "code", "named"),
    [
        ("fluss.range_type", "PK_FULL", Code.INVALID_INPUT, "fluss.kv_snapshot_id"),
        ("fluss.range_type", "PK_TAIL", Code.INVALID_INPUT, "no primary key"),
        ("fluss.log_stop_offset", "ten", Code.INVALID_INPUT, "fluss.log_stop_offset.*ten"),
        ("fluss.log_start_offset", "-1", Code.INVALID_INPUT, "fluss.log_start_offset"),
        ("fluss.bucket_id", "5", Code.STALE, "no bucket 5"),
        ("fluss.partition_id", "5", Code.INVALID_INPUT, "not partitioned"),
        ("fluss.table_name", "absent", Code.STALE, "db.absent"),
        ("fluss.table_id", "99999", Code.STALE, "re-created"),
        ("fluss.schema_id", "7", Code.STALE, "schema id"),
        ("required_fields", "n,N", Code.STALE, "column `N`"),
    ],
)
def test_a_bad_range_is_an_error_and_stays_one(host, cluster, numbers, key, value, code, named):
    scanner, good = Scanner(host), doris_range(cluster, numbers, "LOG", 0, 3)
    with fails(code, named):
        scanner.rows([{**good, key: value}])
    with fails(code, named):
        scanner.next()
    assert len(scanner.rows([good])) == 3


def test_a_table_made_again_after_planning(host, cluster):
    table = cluster.create(ID_VALUE, lake=False, name="db.again")
    table.put((1, 1))
    plan = plan_of(host, cluster, table)
    assert Scanner(host).rows(plan.ranges) == [(1, 1)]
    table.call("drop")
    table = cluster.create(ID_VALUE, lake=False, name="db.again")
    table.put((2, 2))
    with fails(Code.STALE, "re-created"):
        Scanner(host).rows(plan.ranges)
    assert read(host, cluster, table) == [(2, 2)]


def test_a_partition_dropped_after_planning(host, cluster):
    table = cluster.create({"p": "STRING", **ID_VALUE}, partitioned_by=["p"], lake=False)
    table.put(("a", 1, 1))
    plan = plan_of(host, cluster, table)
    table.drop_partition({"p": "a"})

    def is_gone():
        try:
            assert Scanner(host).rows(plan.ranges) == [("a", 1, 1)]
        except LaketailError as error:
            assert error.code == Code.STALE and "partition" in str(error)
            return True

    wait_until(is_gone)
