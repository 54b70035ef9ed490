"""Any tail and any lake in a fixed budget."""

import contextlib
import ctypes
import json
import os
import random
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from cluster.bulk import BULK_COLUMNS, ROW_BYTES, Bulk
from hosts import PROGRAM
from hosts.c_abi import Code, Host, LaketailError, Scanner
from measured import MIB, SLACK, within
from support import (
    DELETION_VECTORS,
    DISABLED,
    ID_VALUE,
    REQUIRED,
    assert_same_rows,
    doris_range,
    fails,
    open_files,
    plan_of,
    tiny_disk,
    wait_until,
)
from test_types import COLUMNS, typed_rows

BUDGET = 32 * MIB


@pytest.fixture(scope="module")
def large(cluster):
    """A lake and a KV snapshot, and a tail of ten times the budget that touches every key."""
    bulk = Bulk(cluster.create(BULK_COLUMNS, key=["id"]), keys=400_000)
    bulk.change(300_000)
    bulk.table.tier()
    bulk.table.snapshot()
    bulk.change(900_000)
    return bulk


@pytest.fixture
def limited(tmp_path):
    (tmp_path / "spill").mkdir()
    (tmp_path / "laketail.toml").write_text(f'memory_limit = {BUDGET}\nspill_dir = "{tmp_path}/spill"')
    return {**os.environ, "LAKETAIL_CONFIG": tmp_path / "laketail.toml"}


def start_scan(environment, ranges, *flags):
    command = [PROGRAM, "scan", "--format", "arrow", "--stats", *flags]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = subprocess.Popen(command, env=environment, **pipes)
    with process.stdin:
        process.stdin.write("\n".join(map(json.dumps, ranges)).encode())
    return process


def scan_within_budget(environment, ranges, *flags):
    """The rows and counters of a process whose peak memory, less its mapped code, is checked."""
    batches, peak = [], 0
    with start_scan(environment, ranges, *flags) as process:
        with contextlib.suppress(pa.ArrowInvalid):
            for batch in pa.ipc.open_stream(process.stdout):
                batches.append(batch)
                status = Path(f"/proc/{process.pid}/status").read_text()
                if kib := re.search(r"VmHWM:\s*(\d+).*RssFile:\s*(\d+)", status, re.S):
                    peak = (int(kib[1]) - int(kib[2])) << 10
        report = process.stderr.read().decode()
    assert process.returncode == 0, report
    assert 0 < peak <= BUDGET + SLACK
    return pa.Table.from_batches(batches), {name: int(n) for name, n in re.findall(r"(\w+): (\d+)", report)}


def assert_stamps(rows, bulk, times=1):
    assert rows.num_rows == times * len(bulk.stamps)
    counted = rows.group_by(["id", "stamp"]).aggregate([([], "count_all")])
    assert dict(zip(counted["id"].to_pylist(), counted["stamp"].to_pylist(), strict=True)) == bulk.stamps
    assert pc.unique(counted["count_all"]).to_pylist() == [times]


@pytest.mark.parametrize("mode", [REQUIRED, DISABLED], ids=["lake", "snapshot"])
def test_a_tail_of_ten_times_the_budget(host, cluster, large, limited, mode):
    rows, counters = scan_within_budget(limited, plan_of(host, cluster, large.table, options=mode).ranges)
    assert counters["FlussUnionTailKeysRead"] * ROW_BYTES > 10 * BUDGET and counters["SpilledRuns"] > 10
    assert_stamps(rows, large)
    assert rows["text"].equals(pc.binary_repeat(pc.add(rows["stamp"], 10**9).cast(pa.string()), 20))


def test_sixteen_scanners_on_one_budget(host, cluster, large, limited):
    tail = host.plan(cluster.uri, f"SELECT id, stamp FROM {large.table.name} WHERE text > ''").ranges[-1]
    # Every key is written again later, so these are sixteen tails with the same rows.
    start = int(tail["fluss.log_start_offset"])
    ranges = [{**tail, "fluss.log_start_offset": str(start + n)} for n in range(16)]
    rows, counters = scan_within_budget(limited, ranges, "--threads", "16")
    assert counters["FlussUnionTailCacheHitCount"] == 0
    assert_stamps(rows, large, times=16)


def count_on_threads(limit, ranges):
    host = Host(memory_limit=str(limit))

    def count(range_):
        scanner = Scanner(host)
        while True:
            try:
                return sum(batch.num_rows for batch in scanner.batches([range_]))
            except LaketailError as error:
                assert "open it again" in str(error)

    with ThreadPoolExecutor(len(ranges)) as pool:
        return list(pool.map(count, ranges))


def test_sixteen_threads_of_a_host_that_has_its_own_allocator(host, cluster, large):
    tail = host.plan(cluster.uri, f"SELECT id, stamp FROM {large.table.name} WHERE text > ''").ranges[-1]
    start = int(tail["fluss.log_stop_offset"]) - 900_000
    ranges = [{**tail, "fluss.log_start_offset": str(start + n)} for n in range(16)]
    assert within(BUDGET, count_on_threads, ranges) == [len(large.stamps)] * 16


def test_a_tail_of_more_runs_than_can_be_read_side_by_side(cluster, large):
    host = Host(memory_limit="6MiB")
    scanner, tail = Scanner(host), plan_of(host, cluster, large.table).ranges[-1]
    assert_stamps(pa.Table.from_batches(scanner.batches([tail])), large)
    assert scanner.counters()["SpilledRuns"] > 64


def test_when_memory_is_short_small_tails_stay_in_it_and_spilled_ones_share_a_file(cluster, large, tmp_path):
    host = Host(memory_limit=str(BUDGET), spill_dir=str(tmp_path))
    tail = plan_of(host, cluster, large.table).ranges[-1]
    stop = int(tail["fluss.log_stop_offset"])

    def paused_on(start, stop):
        scanner = Scanner(host)
        scanner.set_batch_rows(1)
        scanner.open({**tail, "fluss.log_start_offset": str(start), "fluss.log_stop_offset": str(stop)})
        scanner.next()
        return scanner

    # These fill the half of the budget that is there to spare, until one spills.
    paused = [paused_on(stop - 5000, stop)]
    while not paused[-1].counters()["SpilledRuns"]:
        paused.append(paused_on(stop - 5000 - len(paused), stop))
    for n in range(40):
        assert paused_on(stop - 6000 - n, stop).counters()["SpilledRuns"] > 0
        assert paused_on(stop - 10 - n, stop - n).counters()["SpilledRuns"] == 0
    assert sum(str(tmp_path) in file for file in open_files()) == 1


def test_idle_connections_are_bounded_however_many_logins_there_are(cluster, orders):
    host, before = Host(), len(open_files())
    for n in range(300):
        login = {
            "fluss.client.security.sasl.username": f"user{n}",
            "fluss.client.security.sasl.password": "x",
        }
        assert len(Scanner(host, login).rows([doris_range(cluster, orders, "LOG", 0, 5)])) == 5
    assert len(open_files()) - before <= 130


def test_spill_files_are_private_and_gone_after_a_kill(host, cluster, large, limited, tmp_path):
    with start_scan(limited, plan_of(host, cluster, large.table).ranges) as process:
        process.stdout.read(1)
        files = [fd for fd in Path(f"/proc/{process.pid}/fd").iterdir() if "/spill/" in os.readlink(fd)]
        assert files and all((fd.stat().st_mode & 0o777, fd.stat().st_nlink) == (0o600, 0) for fd in files)
        process.send_signal(signal.SIGKILL)
    assert list((tmp_path / "spill").iterdir()) == []


def test_a_spill_folder_that_is_full_or_missing_is_named(cluster, large, tmp_path):
    with tiny_disk(tmp_path) as folder:
        for code, spill_dir in [(Code.LIMIT_EXCEEDED, folder), (Code.UNAVAILABLE, tmp_path / "missing")]:
            host = Host(memory_limit="32MiB", spill_dir=str(spill_dir))
            with fails(code, f"spill_dir .{spill_dir}"):
                Scanner(host).rows(plan_of(host, cluster, large.table).ranges)


@pytest.mark.parametrize(
    "properties",
    [{}, DELETION_VECTORS, {"paimon.file.format": "orc", "paimon.orc.timestamp-ltz.legacy.type": "false"}],
    ids=["runs", "deletion vectors", "orc"],
)
def test_every_type_comes_back_from_disk(cluster, properties):
    table = cluster.create(COLUMNS, key=["id"], properties=properties)
    for first in (0, 31):
        table.put(*typed_rows(first, 100))
        table.tier()
    table.snapshot()
    table.put(*typed_rows(92, 100))
    table.delete(*((n,) for n in range(0, 200, 7)))
    # Long enough to spill, and without effect on the rows.
    table.write(
        [
            change
            for _ in range(25)
            for change in [
                *(("upsert", row) for row in typed_rows(900, 300)),
                *(("delete", (n,)) for n in range(900, 1200)),
            ]
        ]
    )
    host = Host(memory_limit="12MiB")
    for mode in (REQUIRED, DISABLED):
        scanner = Scanner(host)
        assert_same_rows(scanner.rows(plan_of(host, cluster, table, options=mode).ranges), table.rows)
        assert scanner.counters()["SpilledRuns"] > 0


def test_a_range_that_cannot_fit_says_what_it_needs(cluster, orders):
    host = Host(memory_limit="64KiB")
    with fails(Code.LIMIT_EXCEEDED, "needs .* at once, but memory_limit is 64"):
        Scanner(host).rows(plan_of(host, cluster, orders).ranges)


def test_hundreds_of_overlapping_files(host, cluster, limited):
    table = cluster.create(
        {**ID_VALUE, "text": "STRING"},
        key=["id"],
        properties={
            "paimon.write-buffer-size": "256kb",
            "paimon.page-size": "4kb",
            "paimon.write-buffer-spillable": "false",
        },
    )
    rng = random.Random(1)
    for _ in range(2):
        table.put(*((rng.randrange(20_000), n, f"{n:0600}") for n in range(25_000)))
        table.tier()
    table.put((1, 1, "tail"))
    assert len(table.lake_files()) >= 200
    rows, counters = scan_within_budget(limited, plan_of(host, cluster, table, options=REQUIRED).ranges)
    assert counters["SpilledRuns"] > 100
    assert_same_rows([tuple(row.values()) for row in rows.to_pylist()], table.rows)


def test_one_row_group_of_several_times_the_budget(host, cluster, limited):
    bulk = Bulk(cluster.create(BULK_COLUMNS, key=["id"]), keys=600_000)
    bulk.change(600_000)
    bulk.table.tier()
    rows, counters = scan_within_budget(limited, plan_of(host, cluster, bulk.table).ranges)
    assert (counters["FlussLakeFilesOpened"], counters["SpilledRuns"]) == (1, 0) and rows.nbytes > 3 * BUDGET
    assert_stamps(rows, bulk)


def test_a_consumer_that_stalls_holds_little_and_gives_all_back(cluster, large):
    host = Host(memory_limit=str(BUDGET))
    memory = host.observe_memory()
    stop = int(plan_of(host, cluster, large.table).ranges[-1]["fluss.log_stop_offset"])
    scanner = Scanner(host)
    scanner.open(doris_range(cluster, large.table, "LOG", 0, stop))
    assert scanner.next().num_rows
    assert 0 < memory.in_use <= memory.peak <= BUDGET
    scanner.close_range()
    assert memory.in_use == 0


def test_a_host_that_refuses_memory_gets_a_spill_or_an_error(cluster, large):
    host = Host()
    memory = host.observe_memory(refuses=lambda total: total > 40 * MIB)
    scanner, plan = Scanner(host), plan_of(host, cluster, large.table)
    assert_stamps(pa.Table.from_batches(scanner.batches(plan.ranges)), large)
    assert scanner.counters()["SpilledRuns"] > 0 and memory.peak <= 40 * MIB

    refusing = host.observe_memory(refuses=lambda total: True)
    with fails(Code.LIMIT_EXCEEDED, "the host refused"):
        scanner.rows(plan.ranges)
    assert memory.in_use == refusing.peak == 0


def test_only_the_changes_after_a_snapshot_are_fetched(host, cluster):
    bulk = Bulk(cluster.create(BULK_COLUMNS, key=["id"], lake=False), keys=1000)
    bulk.change(1_000_000)
    bulk.table.snapshot()
    bulk.change(10)
    scanner = Scanner(host)
    assert_stamps(pa.Table.from_batches(scanner.batches(plan_of(host, cluster, bulk.table).ranges)), bulk)
    assert 10 <= scanner.counters()["FlussUnionTailKeysRead"] <= 20


class Heap(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_size_t) for name in ["a", "b", "c", "d", "mapped", "e", "f", "used", "g", "h"]
    ]


def resources():
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Heap
    heap = mallinfo()
    return heap.used + heap.mapped, len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))


def test_nothing_piles_up_over_ten_thousand_scans(cluster, orders):
    host, rng = Host(), random.Random(1)
    memory = host.observe_memory()
    ranges = [
        *plan_of(host, cluster, orders).ranges,
        *plan_of(host, cluster, orders, options=DISABLED).ranges,
    ]
    ranges.append(doris_range(cluster, orders, "LOG", 0, 50))
    failures = [{"required_fields": "nope"}, {"laketail.force_panic": "next"}, {"fluss.table_id": "99999"}]

    def scan(count):
        for _ in range(count):
            scanner, ending = Scanner(host), rng.choice(["end", "close", "free", "cancel", "fail"])
            scanner.set_batch_rows(100)
            with contextlib.suppress(LaketailError):
                scanner.open({**rng.choice(ranges), **(rng.choice(failures) if ending == "fail" else {})})
                if rng.random() < 0.7:
                    scanner.next()
                if ending in ("close", "cancel"):
                    scanner.close_range() if ending == "close" else scanner.cancel()
                while ending != "free" and scanner.next() is not None:
                    pass
            scanner.close()

    scan(1000)
    heap, threads, files = resources()
    scan(9000)

    def is_level():
        now = resources()
        return now[0] < heap + 300_000 and now[1] <= threads + 2 and now[2] <= files + 2

    wait_until(is_level)
    assert memory.in_use < MIB


def test_500_disjoint_files_under_one_that_overlaps_them_all(host, cluster):
    # Paimon looks at a file's size after every 1,000 rows.
    table = cluster.create(BULK_COLUMNS, key=["id"], properties={"paimon.target-file-size": "1b"})
    bulk, folder = Bulk(table, keys=500_000), str(cluster.lake_folder(table))
    for changes in (500_000, 500):
        bulk.change(changes)
        table.tier()

    def files_held():
        return sum(file.startswith(folder) for file in open_files())

    scanner = Scanner(host)
    seen = [
        (batch, files_held()) for batch in scanner.batches(plan_of(host, cluster, table, "id, stamp").ranges)
    ]
    assert_stamps(pa.Table.from_batches(batch for batch, _ in seen), bulk)
    assert scanner.counters()["FlussLakeFilesOpened"] > 450 and max(count for _, count in seen) <= 3
