"""A BE keeps hundreds of scanners open, and drives them from a few threads."""

import contextlib
import gc
import queue
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow.compute as pc
import pytest

from cluster.bulk import BULK_COLUMNS, Bulk
from hosts.c_abi import Code, Host, LaketailError, Scanner
from measured import MIB, within
from support import DISABLED, ID_VALUE, assert_same_rows, doris_range, fails, plan_of, wait_until

#: No wait for memory may end by this timeout, so one that would makes the test outlast its own.
PATIENT = {"stall_timeout": "1h"}


@pytest.fixture(scope="module")
def sources(cluster):
    """For a log, a lake and a KV snapshot: a range, and its count and sum of stamps."""
    host, bulk = Host(), Bulk(cluster.create(BULK_COLUMNS, key=["id"]), keys=100_000)
    bulk.change(100_000)
    bulk.table.tier()
    bulk.table.snapshot()
    in_log = [stamp for stamp in range(100_000) if stamp % 23]
    stop = int(plan_of(host, cluster, bulk.table, options=DISABLED).ranges[0]["fluss.log_stop_offset"])
    bulk.change(10)
    in_lake = [stamp for stamp in bulk.stamps.values() if stamp < 100_000]
    ranges = {
        "log": (doris_range(cluster, bulk.table, "LOG", 0, stop), in_log),
        "lake": (plan_of(host, cluster, bulk.table).ranges[0], in_lake),
        "snapshot": (plan_of(host, cluster, bulk.table, options=DISABLED).ranges[0], bulk.stamps.values()),
    }
    return {name: (range_, (len(stamps), sum(stamps))) for name, (range_, stamps) in ranges.items()}


@pytest.fixture(scope="module")
def ten_rows(cluster):
    table = cluster.create(ID_VALUE, key=["id"])
    table.put(*((n, n) for n in range(10)))
    table.tier()
    return plan_of(Host(), cluster, table).ranges, table.rows


class Tally:
    """A scanner on one range, and the count and sum of the stamps that it has given."""

    def __init__(self, host, range_):
        self.scanner, self.total = Scanner(host), (0, 0)
        self.scanner.set_batch_rows(4064)
        self.scanner.open(range_)

    def step(self):
        """False at the end of the range."""
        if (batch := self.scanner.next()) is not None:
            self.total = (self.total[0] + batch.num_rows, self.total[1] + pc.sum(batch["stamp"]).as_py())
        return batch is not None


def finish_in_turns(tallies, threads):
    """Each thread takes one batch from a scanner, and then turns to the next."""
    waiting = queue.SimpleQueue()
    for tally in tallies:
        waiting.put(tally)

    def drive():
        with contextlib.suppress(queue.Empty):
            while tally := waiting.get_nowait():
                if tally.step():
                    waiting.put(tally)

    with ThreadPoolExecutor(threads) as pool:
        for driver in [pool.submit(drive) for _ in range(threads)]:
            driver.result()
    return Counter(tally.total for tally in tallies)


def open_and_finish(limit, range_, count, small_ranges):
    """Opens `count` scanners, or as many as fit, and reads a small query beside them."""
    host, tallies, refusal = Host(memory_limit=str(limit), **PATIENT), [], None
    while len(tallies) < count and not refusal:
        try:
            tally = Tally(host, range_)
            tally.step()
            tallies.append(tally)
        except LaketailError as error:
            refusal = (error.code, str(error))
    small = Scanner(host)
    rows = small.rows(small_ranges)
    return finish_in_turns(tallies, 8), refusal, rows, small.counters()["MemoryWaitTimeNanos"]


@pytest.mark.parametrize(("source", "count"), [("log", 256), ("lake", 128), ("snapshot", 128)])
@pytest.mark.parametrize("limit", [2048 * MIB, 1024 * MIB], ids=["2GiB", "1GiB"])
def test_hundreds_of_open_scanners_all_finish(sources, ten_rows, source, count, limit):
    (range_, total), (small_ranges, small_rows) = sources[source], ten_rows
    totals, refusal, rows, waited = within(limit, open_and_finish, range_, count, small_ranges)
    assert (totals, refusal, rows, waited) == ({total: count}, None, small_rows, 0)


@pytest.mark.parametrize("source", ["log", "lake", "snapshot"])
def test_past_what_fits_a_new_range_is_refused_and_the_others_finish(sources, ten_rows, source):
    (range_, total), (small_ranges, small_rows) = sources[source], ten_rows
    totals, (code, message), rows, waited = within(32 * MIB, open_and_finish, range_, 10_000, small_ranges)
    assert code == Code.UNAVAILABLE and "open it again" in message
    assert list(totals) == [total] and totals[total] > 4
    assert (rows, waited) == (small_rows, 0)


def test_a_thousand_columns(cluster):
    table = cluster.create({"stamp": "INT", **{f"c{n}": "INT" for n in range(999)}})
    table.put(*((n,) * 1000 for n in range(600)))
    table.tier()
    host = Host(memory_limit="2GiB", **PATIENT)
    for options in ({}, DISABLED):
        tallies = [Tally(host, plan_of(host, cluster, table, options=options).ranges[0]) for _ in range(32)]
        for tally in tallies:
            tally.scanner.set_batch_rows(100)
            tally.step()
        assert finish_in_turns(tallies, 8) == {(600, sum(range(600))): 32}


def read_on_many_threads(limit, ranges, threads):
    host, together = Host(memory_limit=str(limit), **PATIENT), threading.Barrier(threads)

    def read():
        scanner = Scanner(host)
        scanner.set_batch_rows(5)
        scanner.open(ranges[0])
        first = scanner.next().num_rows
        together.wait()
        return first + scanner.next().num_rows

    with ThreadPoolExecutor(threads) as pool:
        return [reader.result() for reader in [pool.submit(read) for _ in range(threads)]]


def test_256_threads_on_a_small_lake(ten_rows):
    assert within(64 * MIB, read_on_many_threads, ten_rows[0], 256) == [10] * 256


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_calls_ends_with_nothing_reserved(sources, seed):
    host = Host(memory_limit="24MiB", **PATIENT)
    memory, idle, outcomes = host.observe_memory(), queue.SimpleQueue(), Counter()
    for _ in range(12):
        idle.put((None, None))

    def act(rng, tally, total):
        """The scanner's state after one call, and how its range ended, if it did."""
        action = rng.choices(["next", "finish", "pause", "cancel", "close"], [20, 2, 4, 1, 1])[0]
        if tally is None:
            range_, total = sources[rng.choice(sorted(sources))]
            return Tally(host, range_), total, "opened"
        if action == "cancel":
            tally.scanner.cancel()
            with fails(Code.CANCELLED):
                tally.step()
        while action in ("next", "finish") and tally.step():
            if action == "next":
                return tally, total, action
        assert action in ("pause", "cancel", "close") or tally.total == total
        return (tally if action == "pause" else None), total, action

    def drive(rng):
        for _ in range(300):
            tally, total = idle.get()
            try:
                tally, total, outcome = act(rng, tally, total)
            except LaketailError as error:
                assert error.code == Code.UNAVAILABLE and (tally is None or tally.total == (0, 0)), error
                tally, outcome = None, "refused"
            outcomes[outcome] += 1
            idle.put((tally, total))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(drive, [random.Random(3 * seed + n) for n in range(3)]))
    while not idle.empty():
        idle.get()
    gc.collect()
    assert min(outcomes[outcome] for outcome in ("finish", "cancel", "close")) > 5, outcomes
    # Only the shared tails are left, and only for a few seconds.
    assert memory.in_use < 64 << 10
    if seed == 0:
        wait_until(lambda: memory.in_use == 0)


def test_each_scanner_is_charged_for_its_own_memory(sources, ten_rows):
    host = Host()
    everything = host.observe_memory()
    large, small, refused = (Scanner(host) for _ in range(3))
    charged = [
        large.observe_memory(),
        small.observe_memory(),
        refused.observe_memory(lambda total: total > MIB),
    ]
    for scanner, range_ in ((large, sources["lake"][0]), (small, ten_rows[0][0])):
        scanner.open(range_)
        scanner.next()
    assert charged[0].in_use > MIB > charged[1].in_use > 0
    assert charged[0].in_use + charged[1].in_use == everything.in_use
    with fails(Code.LIMIT_EXCEEDED, "the host refused"):
        refused.rows([sources["lake"][0]])
    assert_same_rows(small.rows(ten_rows[0]), ten_rows[1])
    for scanner in (large, small, refused):
        scanner.close()
    assert [memory.in_use for memory in charged] == [0, 0, 0]


def test_an_observer_that_blocks_holds_up_no_other_scanner(ten_rows):
    host, is_called, may_return = Host(), threading.Event(), threading.Event()
    blocked = Scanner(host)
    blocked.observe_memory(lambda _: is_called.set() or not may_return.wait())
    with ThreadPoolExecutor() as pool:
        rows = pool.submit(blocked.rows, ten_rows[0])
        is_called.wait()
        assert Scanner(host).rows(ten_rows[0]) == ten_rows[1]
        may_return.set()
        assert rows.result() == ten_rows[1]
