"""The Java API, in a real JVM that checks every JNI call."""

import base64
import os
import shutil
from decimal import Decimal
from statistics import median

import pyarrow as pa
import pytest

from cluster.child import ChildError
from cluster.proxy import FETCH, Refusal
from hosts import LIBRARY
from hosts.c_abi import Scanner, rows_of
from hosts.java_hosts import API_JAR
from java_support import checked_jvm, throws
from servers import SITE_PACKAGES
from servers.flight_sql import FlightSql
from support import DISABLED, REQUIRED, assert_same_rows, doris_range, plan_of, wait_until
from test_real_drivers import partitions
from test_types import COLUMNS, typed_rows

NOT_LEADER = 12


class Api:
    def __init__(self, jvm):
        self.call = jvm.call
        self.host = self.new_host()

    def new_host(self, **settings):
        return self.call("host", settings={"stall_timeout": "20s", **settings})

    def scanner(self, host=None, **properties):
        return self.call("scanner", of=self.host if host is None else host, properties=properties)

    def plan(self, cluster, sql, options=None):
        return self.call("plan", of=self.host, uri=cluster.uri, sql=sql, options=options or {})

    def query(self, cluster, sql, threads=1):
        return self.call("query", of=self.host, uri=cluster.uri, sql=sql, threads=threads)

    def drain(self, result):
        rows = []
        while (batch := self.call("next_of_rows", of=result)) is not None:
            rows += rows_of(self.take(batch))
        self.call("close", of=result)
        return rows

    def take(self, batch):
        return table_of(self.call("take", of=batch))

    def rows(self, scanner, ranges):
        rows = []
        for range_ in ranges:
            self.call("open", of=scanner, range=range_)
            while (batch := self.call("next", of=scanner)) is not None:
                rows += rows_of(self.take(batch))
        return rows


def table_of(stream):
    table = pa.ipc.open_stream(base64.b64decode(stream)).read_all()
    table.validate(full=True)
    return table


@pytest.fixture(scope="module")
def jvm():
    with checked_jvm("ApiHost") as started:
        yield started


@pytest.fixture
def api(jvm):
    yield Api(jvm)
    assert jvm.call("allocated") == 0


@pytest.fixture
def ranges(host, cluster, orders):
    return plan_of(host, cluster, orders).ranges


def test_every_type_from_every_kind_of_range(api, host, cluster):
    kinds, scanner = set(), api.scanner()
    for key in ([], ["id"]):
        table = cluster.create(COLUMNS, key=key)
        table.put(*typed_rows(0, 20))
        table.tier()
        table.put(*typed_rows(10, 20))
        for mode, batch_rows in ((REQUIRED, 7), (DISABLED, 8192)):
            plan = api.plan(cluster, f"SELECT * FROM {table.name}", mode)
            assert table_of(plan["schema"]).schema == plan_of(host, cluster, table).schema
            api.call("set_batch_rows", of=scanner, rows=batch_rows)
            assert_same_rows(api.rows(scanner, plan["ranges"]), table.rows)
            kinds |= {range_["fluss.range_type"] for range_ in plan["ranges"]}
    assert kinds == {"LOG", "LAKE", "LAKE_SUPPRESS", "PK_TAIL", "PK_FULL"}


def test_a_plan_its_counts_and_counters(api, host, cluster, orders):
    limited = api.plan(cluster, f"SELECT id FROM {orders.name} LIMIT 5")
    assert (limited["limit"], limited["is_count"]) == ([5], False) and orders.name in limited["explanation"]
    counted, scanner = api.plan(cluster, f"SELECT count(*) FROM {orders.name}"), api.scanner()
    assert (counted["limit"], counted["is_count"]) == ([], True)
    assert api.rows(scanner, counted["ranges"]) == [()] * len(orders.rows)
    counters = api.call("counters", of=scanner)
    assert list(counters) == list(Scanner(host).counters()) and counters["RowsReturned"] == len(orders.rows)


def test_a_requested_schema_and_the_scanners_own_keys(api, orders, ranges):
    shared = {"fluss.db_name": ranges[-1]["fluss.db_name"], **{f"ignored\0😀{n}": "" for n in range(500)}}
    scanner = api.scanner(**shared)
    bare = [{key: value for key, value in range_.items() if key not in shared} for range_ in ranges]
    wanted = {"fields": [{"name": "id", "nullable": True, "type": {"name": "utf8"}, "children": []}]}
    api.call("request_schema", of=scanner, schema=wanted)
    assert_same_rows(api.rows(scanner, bare), [(str(n),) for n, *_ in orders.rows])
    api.call("request_schema", of=scanner, schema=None)
    assert_same_rows(api.rows(scanner, bare), orders.rows)


def test_an_adbc_range_with_decimals_aligned_to_8_bytes(api, faulty):
    scanner = api.scanner(api.new_host(driver_dirs=str(faulty.folder)))
    expected = [(price, {"price": price}) for price in (Decimal("1.25"), Decimal("-3.00"))]
    assert api.rows(scanner, [faulty.range(faulty.build(), "decimals")]) == expected


def test_each_kind_of_failure_has_its_exception_and_the_next_range_works(
    api, cluster, orders, ranges, faulty
):
    scanner, tail, driver = (
        api.scanner(api.new_host(driver_dirs=str(faulty.folder))),
        ranges[-1],
        faulty.build(),
    )
    for range_, kind, named in [
        ({**tail, "fluss.bucket_id": None}, "InvalidInput", "`fluss.bucket_id` is null"),
        ({**tail, "required_fields": "süß\0😀"}, "Stale", "`süß\0😀`"),
        (faulty.range(driver, "", partition_descriptor="AA=="), "Unsupported", "ReadPartition"),
        (faulty.range(driver, driver_checksum="0" * 32), "PermissionDenied", "0" * 32),
        (faulty.range(driver, "fail without a message"), "Unavailable", "stream failed"),
        ({**tail, "fluss.table_id": "99999"}, "Stale", orders.name),
        (faulty.range(driver, "bad offsets"), "Corrupt", "column `value`"),
        ({**tail, "fluss.union.max_tail_rows": "1"}, "LimitExceeded", "max_tail_rows"),
        ({**tail, "laketail.force_panic": "open"}, "Internal", "panicked"),
        ({**tail, "laketail.force_panic": "next"}, "Internal", "panicked"),
    ]:
        with throws(kind, named):
            api.rows(scanner, [range_])
        with pytest.raises(ChildError, match="LaketailException"):
            api.call("next", of=scanner)
    assert_same_rows(api.rows(scanner, ranges), orders.rows)
    with throws("InvalidInput", "`sql` is null"):
        api.plan(cluster, None)
    with throws("InvalidInput", "at least 1 row, not -1"):
        api.call("set_batch_rows", of=scanner, rows=-1)
    with throws("InvalidInput", "stall_time"):
        api.new_host(stall_time="1s")


def test_a_batch_that_the_allocator_has_no_room_for_is_neither_skipped_nor_leaked(api, host, cluster):
    table = cluster.create(COLUMNS, lake=False)
    table.put(*typed_rows(0, 3000))
    (range_,), scanner, outcomes = plan_of(host, cluster, table).ranges, api.scanner(), set()
    for limit in (int(10_000 * 1.3**n) for n in range(24)):
        api.call("open", of=scanner, range=range_)
        api.call("limit", bytes=limit)
        try:
            api.call("close", of=api.call("next", of=scanner))
            outcomes.add("read")
        except ChildError as error:
            outcomes.add(str(error).split(":")[0])
            with throws("InvalidInput", "no range is open"):
                api.call("next", of=scanner)
        finally:
            api.call("limit", bytes=2**63 - 1)
    assert outcomes == {"laketail.LaketailException$LimitExceeded", "read"}


def test_use_after_close_throws_and_a_batch_outlives_its_makers(api, cluster, orders, ranges):
    scanner = api.scanner()
    api.call("close", of=api.host)
    api.call("open", of=scanner, range=ranges[0])
    batch = api.call("next", of=scanner)
    for call, of in [("close", scanner), ("close", scanner), ("cancel", scanner), ("close", api.host)]:
        api.call(call, of=of)
    for call in ("open", "next", "set_batch_rows", "close_range", "request_schema", "counters"):
        with throws("InvalidInput", "the scanner is closed"):
            api.call(call, of=scanner, range=ranges[0], rows=1, schema=None)
    for use in (api.scanner, lambda: api.plan(cluster, "SELECT * FROM db.t")):
        with throws("InvalidInput", "the host is closed"):
            use()
    assert set() < set(rows_of(api.take(batch))) <= set(orders.rows)


@pytest.mark.parametrize("stop", ["cancel", "close"])
def test_another_thread_stops_a_blocked_open(api, faulty, stop):
    scanner = api.scanner(api.new_host(driver_dirs=str(faulty.folder), stall_timeout="1h"))
    blocked = api.call("open_aside", of=scanner, range=faulty.range(faulty.build(), "block"))
    wait_until(lambda: "execute" in faulty.calls())
    assert api.call("counters", of=scanner)["RowsReturned"] == 0
    api.call(stop, of=scanner)
    with throws("Cancelled"):
        api.call("join", of=blocked)
    wait_until(lambda: faulty.calls()[-1] == "release connection")


def test_a_close_during_a_read_whose_retries_are_logged_by_an_io_thread(api, proxy, orders):
    def refuse(request, ask):
        raise Refusal(NOT_LEADER)

    proxy.hooks[FETCH] = refuse
    scanner = api.scanner(api.new_host(stall_timeout="1h"))
    api.call("open", of=scanner, range=doris_range(proxy, orders, "LOG", 0, 9))
    blocked = api.call("next_aside", of=scanner)
    wait_until(lambda: sum(line.startswith("WARNING retrying") for line in api.call("log")) > 3)
    api.call("close", of=scanner)
    with throws("Cancelled"):
        api.call("join", of=blocked)
    assert any(line.startswith("FINE opening the") for line in api.call("log"))


def test_a_log_handler_that_throws_fails_no_scan(api, orders, ranges):
    api.call("log_throws", throws=True)
    rows = api.rows(api.scanner(), ranges)
    api.call("log_throws", throws=False)
    assert_same_rows(rows, orders.rows)


def test_what_nobody_closes_is_freed_when_it_is_collected(api, jvm):
    def threads_after_collecting():
        api.call("collect")
        return len(os.listdir(f"/proc/{jvm.process.pid}/task"))

    before, host = threads_after_collecting(), api.new_host(io_threads="100")
    scanner = api.scanner(host)
    api.call("forget", of=host)
    assert threads_after_collecting() > before + 50
    api.call("forget", of=scanner)
    wait_until(lambda: threads_after_collecting() < before + 50)


def test_500_cycles_on_a_go_driver_under_garbage_collection():
    # Go's runtime puts its signal handlers in front of the JVM's, which the checks would report.
    options = ["-Xmx64m", "-XX:+AllowUserSignalHandlers"]
    with FlightSql() as flight, checked_jvm("ApiHost", *options) as jvm:
        flight.results["numbers"] = [pa.table({"n": range(20_000)})]
        settings, (range_,) = {"driver_dirs": str(SITE_PACKAGES)}, partitions(flight, "numbers")
        sums, used = zip(*jvm.call("cycles", count=500, settings=settings, range=range_), strict=True)
        assert jvm.call("allocated") == 0
    assert sums == (sum(range(20_000)),) * 500
    # A cycle reads 160 kB.
    assert median(used[-100:]) - median(used[150:250]) < 2e6


def test_an_unpacked_library_leaves_nothing_and_takes_its_settings_from_beside_the_jar(faulty):
    jar, temporary = shutil.copy(API_JAR, faulty.folder), faulty.home / "tmp"
    temporary.mkdir()
    with checked_jvm("ApiHost", f"-Djava.io.tmpdir={temporary}", api=jar) as jvm:
        api = Api(jvm)
        assert list(temporary.iterdir()) == []
        assert api.rows(api.scanner(), [faulty.range(faulty.build())]) == [(1,)]
        (faulty.folder / "laketail.toml").write_text('beside_the_jar = "1"')
        with throws("InvalidInput", "beside_the_jar"):
            api.new_host()


def test_a_property_names_another_library(tmp_path):
    with checked_jvm("ApiHost", f"-Dlaketail.library={tmp_path / LIBRARY.name}") as jvm:
        with throws("Unavailable", str(tmp_path)):
            Api(jvm)
        shutil.copy(LIBRARY, tmp_path)
        (tmp_path / "laketail.toml").write_text('beside_the_library = "1"')
        with throws("InvalidInput", "beside_the_library"):
            Api(jvm)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_statement_is_one_result(api, cluster, orders, threads):
    def read(columns, rest=""):
        return api.drain(api.query(cluster, f"SELECT {columns} FROM {orders.name} {rest}", threads))

    assert_same_rows(read("*"), orders.rows)
    assert read("COUNT(*)") == [(len(orders.rows),)]
    some = set(read("*", "LIMIT 700"))
    assert len(some) == 700 and some <= set(orders.rows)


def test_a_result_does_not_go_on_without_a_batch_that_was_refused(api, cluster, orders):
    result = api.query(cluster, f"SELECT * FROM {orders.name}")
    api.call("limit", bytes=1024)
    try:
        with throws("LimitExceeded", "the allocator has room"):
            api.call("next_of_rows", of=result)
    finally:
        api.call("limit", bytes=2**62)
    with throws("InvalidInput", "the result is closed"):
        api.call("next_of_rows", of=result)
