"""Servers that stop, move or refuse, and files that are damaged: the right rows or a clear error."""

import contextlib
import os
import random
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from hosts.c_abi import Code, Host, LaketailError, Scanner
from support import ID_VALUE, NOISE, damage_file, doris_range, fails, plan_of, wait_until, write_noise


@contextlib.contextmanager
def frozen(cluster):
    process = cluster.servers.process
    process.send_signal(signal.SIGSTOP)
    try:
        # Until one thread has taken the signal, the others go on answering.
        wait_until(lambda: os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOHANG))
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def leader_stopped(cluster, table):
    return cluster.without(table.call("leader"))


@pytest.fixture
def dead_address():
    """Bound, so that it is ours, but not listening."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def test_a_server_that_is_down_is_named(host, dead_address):
    with fails(Code.UNAVAILABLE, f"cannot connect to Fluss at {dead_address}"):
        host.plan(f"fluss://{dead_address}", "SELECT * FROM db.t")


def test_one_live_bootstrap_server_is_enough(host, cluster, orders, dead_address):
    plan = host.plan(f"fluss://{dead_address},{cluster.address}", f"SELECT id FROM {orders.name}")
    assert len(Scanner(host).rows(plan.ranges)) == len(orders.rows)


def test_a_frozen_server_ends_a_scan_at_the_stall_timeout(host, fragile):
    table = fragile.create(ID_VALUE, lake=False)
    table.put((1, 1))
    ranges, scanner = plan_of(host, fragile, table).ranges, Scanner(Host(stall_timeout="1s"))
    with frozen(fragile), fails(Code.UNAVAILABLE, "stall_timeout", "127.0.0.1"):
        scanner.rows(ranges)


def test_cancel_ends_a_blocked_call_and_shares_no_half_read_tail(fragile):
    host = Host(stall_timeout="1h")
    table = fragile.create(ID_VALUE, key=["id"], lake=False)
    table.put((1, 1))
    (range_,) = plan_of(host, fragile, table).ranges
    scanner = Scanner(host)
    scanner.open(range_)

    def is_in_a_call():
        try:
            scanner.set_batch_rows(1)
        except LaketailError as error:
            return "another thread" in str(error)

    def next_batch():
        while True:
            try:
                return scanner.next()
            except LaketailError as error:
                if "another thread" not in str(error):
                    raise

    with frozen(fragile), ThreadPoolExecutor() as pool:
        blocked = pool.submit(next_batch)
        wait_until(lambda: blocked.done() or is_in_a_call())
        scanner.cancel()
        with fails(Code.CANCELLED):
            blocked.result()
    with fails(Code.CANCELLED):
        scanner.open(range_)
    assert Scanner(host).rows([range_]) == [(1, 1)]


def test_the_leader_moves_during_a_scan(fragile):
    host = Host(keep_log=True)
    properties = {"table.replication.factor": "3", "table.log.tiered.local-segments": "99"}
    table = fragile.create(NOISE, lake=False, properties=properties)
    write_noise(table, 6)
    scanner = Scanner(host)
    scanner.set_batch_rows(1)
    batches = scanner.batches(plan_of(host, fragile, table).ranges)
    first = next(batches)
    with leader_stopped(fragile, table):
        rows = [(batch[0][0].as_py(), batch[1][0].as_py()) for batch in [first, *batches]]
    assert rows == table.rows
    assert any(level == 3 and "retrying" in line for level, line in host.log)


def test_without_a_leader_the_scan_ends_by_the_deadline(host, fragile):
    table = fragile.create(ID_VALUE, lake=False)
    table.put((1, 1))
    ranges = plan_of(host, fragile, table).ranges
    with leader_stopped(fragile, table), fails(Code.UNAVAILABLE, "stall_timeout", "bucket 0"):
        Scanner(Host(stall_timeout="1s")).rows(ranges)


def test_a_stop_offset_that_is_never_written(cluster):
    table = cluster.create(ID_VALUE, lake=False)
    table.put((1, 1))
    with fails(Code.UNAVAILABLE, "stall_timeout", "ends at offset 1, before 5"):
        Scanner(Host(stall_timeout="1s")).rows([doris_range(cluster, table, "LOG", 0, 5)])


def test_the_start_of_a_range_expires_after_planning(host, fragile):
    properties = {"table.log.ttl": "1s", "table.log.tiered.local-segments": "1"}
    table = fragile.create(NOISE, lake=False, properties=properties)
    table.put((0, b""))
    plan = plan_of(host, fragile, table)
    write_noise(table, 3)
    wait_until(lambda: plan_of(host, fragile, table).ranges[0]["fluss.log_start_offset"] != "0")
    with fails(Code.STALE, "offset 0 of bucket 0"):
        Scanner(host).rows(plan.ranges)


def test_a_flipped_bit_in_the_log(host, cluster):
    table = cluster.create(NOISE, lake=False, properties={"table.log.arrow.compression.type": "NONE"})
    table.put((1, b"needle"))
    (segment,) = cluster.home.glob(f"tablet-0/db/{table.table}-*/log-0/*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(b"needle"))
        file.write(b"o")
    with fails(Code.CORRUPT, "offset 0", "checksum"):
        Scanner(host).rows(plan_of(host, cluster, table).ranges)


@pytest.mark.parametrize("damage", ["missing", "cut", "flipped"])
def test_a_damaged_lake_file_is_named(host, cluster, damage):
    table = cluster.create(NOISE, key=["n"])
    table.put(*((n, random.Random(n).randbytes(100)) for n in range(1000)))
    table.tier()
    plan = plan_of(host, cluster, table)
    (file,) = cluster.lake_folder(table).glob("bucket-0/data-*")
    damage_file(file, damage)
    with fails(Code.STALE if damage == "missing" else Code.CORRUPT, file.name):
        Scanner(host).rows(plan.ranges)


def login(user, password):
    prefix = "fluss.client.security."
    return {f"{prefix}protocol": "sasl", f"{prefix}sasl.username": user, f"{prefix}sasl.password": password}


@pytest.mark.parametrize("partition", ["live", "dropped"])
def test_reading_needs_the_read_permission_even_from_the_lake(host, fragile, partition):
    table = fragile.create({"p": "STRING", **ID_VALUE}, key=["p", "id"], partitioned_by=["p"])
    table.put(("a", 1, 1))
    table.tier()
    if partition == "dropped":
        table.drop_partition({"p": "a"})
    table.call("grant", user="bob", operation="DESCRIBE")
    table.call("grant", user="ann", operation="READ")
    uri, sql = f"fluss://{fragile.addresses['CLIENT']}", f"SELECT * FROM {table.name}"

    def ann_may_read():
        with contextlib.suppress(LaketailError):
            return Scanner(host).rows(host.plan(uri, sql, login("ann", "hunter2")).ranges) == [("a", 1, 1)]

    wait_until(ann_may_read)
    # With the lake out of reach, only an error from before it is opened can be about permission.
    with fails(Code.PERMISSION_DENIED, "READ"):
        host.plan(uri, sql, {**login("bob", "b"), "fluss.lake.paimon.metastore": "hive"})


def test_a_plan_holds_no_password_and_a_tail_is_not_shared_between_users(host, fragile):
    table = fragile.create(ID_VALUE, key=["id"], lake=False)
    table.put((1, 1))
    table.call("grant", user="bob", operation="DESCRIBE")
    table.call("grant", user="ann", operation="READ")
    uri, sql = f"fluss://{fragile.addresses['CLIENT']}", f"SELECT * FROM {table.name}"
    ranges = []

    def is_planned():
        with contextlib.suppress(LaketailError):
            ranges.extend(host.plan(uri, sql, login("ann", "hunter2")).ranges)
        return ranges

    wait_until(is_planned)
    assert "hunter2" not in str(ranges)
    assert Scanner(host, login("ann", "hunter2")).rows(ranges) == [(1, 1)]
    with fails(Code.PERMISSION_DENIED):
        Scanner(host, login("bob", "b")).rows(ranges)
    with fails(Code.PERMISSION_DENIED):
        Scanner(host, login("ann", "wrong")).rows(ranges)
    with fails(Code.INVALID_INPUT, "fluss.client.security.sasl.password"):
        Scanner(host).rows(ranges)


def test_the_spellings_of_a_login_that_fluss_java_client_takes(host, fragile):
    table = fragile.create(ID_VALUE, lake=False)
    table.put((1, 1))
    table.call("grant", user="ann", operation="READ")
    prefix = "fluss.client.client.security."
    module = "org.apache.fluss.security.auth.sasl.plain.PlainLoginModule"
    entry = f'{module} required username="ann" password="hunter2";'
    for server, options in (
        (fragile.addresses["CLIENT"], {f"{prefix}protocol": "SASL", f"{prefix}sasl.jaas.config": entry}),
        (f"FLUSS://{fragile.address}", {}),
        (fragile.address, {f"{prefix}sasl.username": "ann", f"{prefix}sasl.password": "hunter2"}),
    ):
        range_ = {**doris_range(fragile, table, "LOG", 0, 1), "fluss.client.bootstrap.servers": server}
        assert Scanner(host, options).rows([range_]) == [(1, 1)]


def test_a_snapshot_is_not_read_for_a_user_who_may_only_describe(host, fragile):
    table = fragile.create(ID_VALUE, key=["id"], lake=False)
    table.put((1, 1))
    table.snapshot()
    table.call("grant", user="bob", operation="DESCRIBE")
    (range_,) = plan_of(host, fragile, table).ranges
    range_["fluss.client.bootstrap.servers"] = fragile.addresses["CLIENT"]

    def is_refused_for_reading():
        with pytest.raises(LaketailError, match="PERMISSION_DENIED") as caught:
            Scanner(host, login("bob", "b")).rows([range_])
        return "READ" in str(caught.value)

    wait_until(is_refused_for_reading)
