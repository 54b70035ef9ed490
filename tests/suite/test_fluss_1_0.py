"""What only a Fluss 1.0 server does, put into a 0.9.1 server's answers by a proxy."""

import json
from pathlib import Path

import pytest

from cluster.proxy import FETCH, KV_FILES, LEASE, METADATA, OFFSETS, PARTITIONS, TABLE_INFO, Refusal, inside
from hosts.c_abi import Code, Host, Scanner
from support import ID_VALUE, assert_modes_agree, assert_same_rows, doris_range, fails, plan_of, read
from test_cli import laketail


def edit(proxy, key, path, change):
    """Applies `change` to each message at `path` in the responses to `key`."""

    def hook(request, ask):
        response = ask()
        for message in inside(response, *path):
            change(message)
        return response

    proxy.hooks[key] = hook


def edit_table(proxy, properties=None, **fields):
    def change(response):
        table = json.loads(response[3][0])
        response[3] = [
            json.dumps({**table, **fields, "properties": table["properties"] | (properties or {})}).encode()
        ]

    edit(proxy, TABLE_INFO, [], change)


@pytest.mark.parametrize("version", [1, 2])
def test_batches_with_statistics_whole_and_projected(host, cluster, proxy, version):
    table = cluster.create({**ID_VALUE, "s": "STRING"}, key=["id"], lake=False)
    rows = [(n, None if n % 3 else n, f"text {n}") for n in range(100)]

    def fetch(request, ask):
        projection = list(b"".join(inside(request, 3)[0][3]))
        batch = bytes.fromhex(
            table.call("batch_with_statistics", version=version, rows=rows, projection=projection)
        )
        assert batch[12] == version
        return {1: [{1: [0], 2: [{2: [0], 5: [100], 8: [batch]}]}]}

    proxy.hooks[FETCH] = fetch
    assert Scanner(host).rows([doris_range(proxy, table, "PK_TAIL", 0, 100)]) == rows
    projected = doris_range(proxy, table, "LOG", 10, 90, required_fields="s,id")
    assert Scanner(host).rows([projected]) == [(text, n) for n, _, text in rows[10:90]]


def test_a_partition_with_its_own_bucket_count(host, cluster, proxy):
    table = cluster.create({"p": "STRING", **ID_VALUE}, key=["p", "id"], partitioned_by=["p"], buckets=3)
    table.put(*(("a", n, 0) for n in range(20)))
    table.tier()
    table.put(*(("a", n, 1) for n in range(10, 30)))
    edit_table(proxy, bucket_count=1)
    edit(proxy, PARTITIONS, [1], lambda partition: partition.update({4: [3]}))
    edit(proxy, METADATA, [4], lambda partition: partition.update({5: [3]}))

    def routed(path, field):
        def hook(request, ask):
            if any(message[field] != [3] for message in inside(request, *path)):
                raise Refusal(74)
            return ask()

        return hook

    proxy.hooks |= {FETCH: routed([3, 4], 5), OFFSETS: routed([], 7)}
    assert_modes_agree(host, proxy, table)


def test_the_filtered_end_offset_ends_a_range(host, cluster, proxy):
    table = cluster.create(ID_VALUE, lake=False)
    table.put((1, 1))
    edit(proxy, FETCH, [1, 2], lambda bucket: bucket.update({9: [5]}))
    assert Scanner(host).rows([doris_range(proxy, table, "LOG", 0, 5)]) == [(1, 1)]


def test_remote_segments_are_asked_for_when_the_server_points_to_the_lake(host, cluster, proxy):
    table = cluster.create(ID_VALUE, lake=False)
    table.put((1, 1))
    nothing = {1: [{1: [0], 2: [{2: [0], 5: [1]}]}]}
    proxy.hooks[FETCH] = lambda request, ask: ask() if request[6] == [1] else nothing
    assert Scanner(host).rows([doris_range(proxy, table, "LOG", 0, 1)]) == [(1, 1)]
    proxy.hooks[FETCH] = lambda request, ask: nothing
    with fails(Code.STALE, "offset 0 of bucket 0"):
        Scanner(host).rows([doris_range(proxy, table, "LOG", 0, 1)])


def test_values_with_a_ttl_tag(host, cluster, proxy):
    table = cluster.create(ID_VALUE, key=["id"], lake=False)
    table.put(*((n, n) for n in range(1000)))
    table.snapshot()
    table.delete((5,))
    files = [
        {1: [bytes(file)], 2: [file.name.encode()]}
        for file in Path(table.call("snapshot_with_ttl_tags")).iterdir()
    ]
    edit(proxy, KV_FILES, [], lambda response: response.update({2: files}))
    edit_table(proxy, {"table.kv.value-layout-version": "2"})
    # A server refuses version 0 of this call for such a table.
    proxy.versions[KV_FILES] = (1, 1)
    assert_same_rows(read(host, proxy, table), table.rows)
    edit_table(proxy, {"table.kv.value-layout-version": "3"})
    with fails(Code.UNSUPPORTED, "value-layout-version"):
        read(host, proxy, table)


def test_each_call_is_made_in_the_newest_version_that_both_know(cluster, proxy):
    table = cluster.create(ID_VALUE, key=["id"], lake=False)
    table.put((1, 1))
    table.snapshot()
    for offered, used in (((0, 0), 0), ((0, 1), 1), ((0, 9), 1)):
        proxy.versions[KV_FILES] = offered
        assert read(Host(), proxy, table) == [(1, 1)]
        assert proxy.asked_in[KV_FILES] == used
    proxy.versions[KV_FILES] = (9, 9)
    with fails(Code.UNSUPPORTED, "version 9"):
        read(Host(), proxy, table)


def test_explain_says_that_a_row_ttl_makes_the_two_reads_differ(proxy, orders):
    edit_table(proxy, {"table.kv.ttl": "7d"})
    assert b"row TTL" in laketail("explain", proxy.uri, f"SELECT * FROM {orders.name}").stdout


def test_a_lake_table_under_another_name(host, cluster, proxy):
    table = cluster.create(ID_VALUE, key=["id"], system_columns=False)
    table.put((1, 1), (2, 2))
    table.tier()
    table.put((2, 3))
    (cluster.warehouse / "elsewhere.db").mkdir()
    cluster.lake_folder(table).rename(cluster.warehouse / "elsewhere.db" / "renamed")
    edit_table(proxy, {"table.datalake.database-name": "elsewhere", "table.datalake.table-name": "renamed"})
    assert_modes_agree(host, proxy, table)


def test_another_lake_format_is_named(host, proxy, orders):
    edit_table(proxy, {"table.datalake.format": "iceberg"})
    with fails(Code.UNSUPPORTED, "iceberg"):
        plan_of(host, proxy, orders)


def test_a_lease_is_retried_on_a_new_coordinator_and_with_newer_snapshots(host, cluster, proxy):
    table = cluster.create(ID_VALUE, key=["id"], lake=False)
    table.put((1, 1))
    table.snapshot()
    durations = []

    def lease(request, ask):
        durations.extend(request[2])
        if len(durations) == 1:
            raise Refusal(65)
        return {1: request[3]} if len(durations) == 2 else ask()

    proxy.hooks[LEASE] = lease
    assert read(host, proxy, table, options={"laketail.kv_snapshot_lease": "90s"}) == [(1, 1)]
    assert durations == [90_000] * 3


def call_historical(proxy, name):
    def rename(pair):
        if pair[2] == [name]:
            pair[2] = [b"__historical__"]

    edit(proxy, PARTITIONS, [1, 2, 1], rename)


def test_a_late_change_fails_only_the_queries_that_need_it(host, cluster, proxy):
    table = cluster.create({"p": "STRING", **ID_VALUE}, key=["p", "id"], partitioned_by=["p"])
    table.put(("live", 1, 1), ("late", 1, 1))
    call_historical(proxy, b"late")
    for _ in ("with no snapshot", "after one"):
        with fails(Code.UNSUPPORTED, "__historical__"):
            plan_of(host, proxy, table)
        live = host.plan(proxy.uri, f"SELECT * FROM {table.name} WHERE p = 'live'")
        assert Scanner(host).rows(live.ranges) == [("live", 1, 1)]
        table.tier()
        assert_same_rows(read(host, proxy, table), table.rows)
        table.put(("late", len(table.rows), 2))


def test_late_rows_of_a_log_table_are_read(host, cluster, proxy):
    table = cluster.create({"p": "STRING", **ID_VALUE}, partitioned_by=["p"])
    call_historical(proxy, b"late")
    for n in range(2):
        table.put(("live", n, n), ("late", n, n))
        assert_same_rows(read(host, proxy, table), table.rows)
        table.tier()
