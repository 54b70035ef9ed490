"""One host goes on planning and reading while servers restart and leaders move."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import Cluster
from cluster.proxy import FETCH, LAKE_SNAPSHOT, Refusal, inside
from hosts.c_abi import Host, LaketailError, Scanner
from support import (
    ID_VALUE,
    NOISE,
    ONE_LOCAL_SEGMENT,
    SMALL_FILES,
    assert_same_rows,
    doris_range,
    plan_of,
    read,
    wait_until,
    write_noise,
)
from test_cli import json_rows, laketail

UNKNOWN_ERROR, OFFSET_OUT_OF_RANGE = -1, 19


@pytest.fixture(scope="module")
def pair():
    with Cluster(tablets=2, settings=SMALL_FILES) as started:
        yield started


def test_offsets_never_come_from_a_former_leader(host, pair):
    table = pair.create(NOISE, lake=False, properties={"table.replication.factor": "2", **ONE_LOCAL_SEGMENT})
    # Its query replaces the connections that the restart broke, so no failure renews the first one's route.
    other = pair.create(ID_VALUE, buckets=2, bucket_key=["id"], lake=False)
    other.put(*((n, n) for n in range(20)))
    write_noise(table, 3)
    wait_until(lambda: not any(pair.home.glob(f"tablet-*/db/{table.table}-*/*-0/{0:020}.log")))
    from_earliest = {**doris_range(pair, table, "LOG", -2, 6), "required_fields": "n"}
    planner, reader = host, Host()
    assert len(read(planner, pair, table, "n")) == len(Scanner(reader).rows([from_earliest])) == 6

    with pair.without(table.call("leader")):
        write_noise(table, 2)
    for either in (planner, reader):
        assert_same_rows(read(either, pair, other), other.rows)
    assert Scanner(reader).rows([from_earliest]) == [(n,) for n in range(6)]
    ranges = "\n".join(map(json.dumps, plan_of(planner, pair, table, "n").ranges))
    in_another_process = laketail("scan", "--format=json", stdin=ranges.encode()).stdout
    assert json_rows(in_another_process) == [(n,) for n, _ in table.rows]


def test_queries_outlast_a_restart_of_the_coordinator(pair):
    table = pair.create(ID_VALUE, key=["id"], buckets=2)
    table.put(*((n, n) for n in range(20)))
    table.tier()
    table.put((1, -1))
    host, is_over = Host(), threading.Event()

    def keep_reading():
        while not is_over.is_set():
            assert_same_rows(read(host, pair, table), table.rows)

    def keep_starting():
        """A new host knows only the coordinator, and so meets it while it starts."""
        while not is_over.is_set():
            try:
                assert_same_rows(read(Host(), pair, table), table.rows)
            except LaketailError as error:
                assert "Connection refused" in str(error)

    assert_same_rows(read(host, pair, table), table.rows)
    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(keep_reading), pool.submit(keep_starting)]
        try:
            with pair.without(None):
                assert_same_rows(read(host, pair, table), table.rows)
        finally:
            is_over.set()
    assert [reader.exception() for reader in readers] == [None, None]


def test_faults_that_last_a_moment_are_retried(host, proxy, orders):
    """Races in the real server, which cannot be brought about on purpose."""
    faults = {LAKE_SNAPSHOT: 2, FETCH: 2}

    def racing_a_commit(request, ask):
        faults[LAKE_SNAPSHOT] -= 1
        if faults[LAKE_SNAPSHOT] >= 0:
            raise Refusal(UNKNOWN_ERROR, b"not initialized yet")
        return ask()

    def moving_a_segment(request, ask):
        faults[FETCH] -= 1
        if faults[FETCH] < 0:
            return ask()
        (table,) = inside(request, 3)
        return {1: [{1: table[1], 2: [{2: inside(table, 4)[0][2], 3: [OFFSET_OUT_OF_RANGE]}]}]}

    proxy.hooks[LAKE_SNAPSHOT] = racing_a_commit
    ranges = plan_of(host, proxy, orders).ranges
    proxy.hooks[FETCH] = moving_a_segment
    assert_same_rows(Scanner(host).rows(ranges), orders.rows)
    assert max(faults.values()) < 0


def test_silent_bootstrap_servers_do_not_use_up_the_deadline(cluster, orders):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        silent = ",".join(f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second))
        host = Host(stall_timeout="8s")
        plan = host.plan(f"fluss://{silent},{cluster.address}", f"SELECT * FROM {orders.name}")
        assert_same_rows(Scanner(host).rows(plan.ranges), orders.rows)


@pytest.fixture
def snapshotted(pair):
    table = pair.create(ID_VALUE, key=["id"], lake=False)
    table.put((1, 1))
    table.snapshot()
    return table


def test_queries_of_one_snapshot_share_a_lease(pair, snapshotted):
    before = len(pair.servers.call("leases"))
    for _ in range(10):
        output = laketail("query", pair.uri, f"SELECT * FROM {snapshotted.name}", "--format=json").stdout
        assert json_rows(output) == [(1, 1)]
    assert len(pair.servers.call("leases")) == before + 1


def test_a_snapshot_is_read_without_a_lease_while_the_coordinator_is_down(host, pair, snapshotted):
    uri = f"fluss://{pair.servers.call('tablet_address', id=0)}"
    with pair.without(None):
        assert Scanner(host).rows(host.plan(uri, f"SELECT * FROM {snapshotted.name}").ranges) == [(1, 1)]
