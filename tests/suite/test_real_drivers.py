"""SQLite, PostgreSQL and Flight SQL through their own drivers."""

import contextlib
import datetime as dt
import hashlib
import json
import os
import re
import sqlite3
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pytest

from hosts import PROGRAM, ROOT
from hosts.c_abi import Code, Host, LaketailError, Scanner
from hosts.manual import run_shell, sample
from servers import SITE_PACKAGES, driver_path
from servers.flight_sql import FlightSql
from servers.postgres import PASSWORD, postgres
from support import fails, plan_of, wait_until

PETS = [(n, f"pet {n}" if n % 5 else None, n / 4) for n in range(3000)]


@pytest.fixture
def host():
    return Host(keep_log=True, driver_dirs=str(SITE_PACKAGES), stall_timeout="20s")


@pytest.fixture(scope="module")
def server():
    with postgres() as started:
        yield started


@pytest.fixture(scope="module")
def flight():
    with FlightSql() as started:
        started.results["numbers"] = [
            pa.table({"n": range(start, start + 5000)}) for start in (0, 5000, 10_000)
        ]
        yield started


@pytest.fixture
def pets(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "pets.db")) as database, database:
        database.execute("CREATE TABLE pets (id, name, weight)")
        database.executemany("INSERT INTO pets VALUES (?, ?, ?)", PETS)
    return lambda sql, **extra: adbc_range("sqlite", str(tmp_path / "pets.db"), query_sql=sql, **extra)


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "laketail.toml").write_text(f'driver_dirs = ["{SITE_PACKAGES}"]')
    return {**os.environ, "LAKETAIL_CONFIG": tmp_path / "laketail.toml", "PYTHONPATH": ROOT / "tests"}


def adbc_range(driver, uri, **keys):
    return {"driver_path": str(driver_path(driver)), "uri": uri, **keys}


def partitions(flight, name):
    return [
        adbc_range("flightsql", flight.uri, partition_descriptor=text) for text in flight.descriptors(name)
    ]


def test_sqlite_beside_fluss_on_one_scanner(host, cluster, orders, pets):
    scanner, digest = Scanner(host), hashlib.md5(driver_path("sqlite").read_bytes()).hexdigest()
    assert scanner.rows([pets("SELECT * FROM pets", driver_checksum=digest)]) == PETS
    assert len(scanner.rows(plan_of(host, cluster, orders).ranges)) == len(orders.rows)
    assert scanner.rows([pets("SELECT * FROM pets LIMIT 2", required_fields="weight,id")]) == [
        (0, 0),
        (0.25, 1),
    ]
    assert scanner.rows([pets("SELECT 1 FROM pets", required_fields="")]) == [()] * len(PETS)
    scanner.set_batch_rows(1000)
    assert [len(batch) for batch in scanner.batches([pets("SELECT * FROM pets LIMIT 2048")])] == [
        1000,
        24,
    ] * 2


def test_sqlites_guessed_types_are_cast_and_never_reinterpreted(host, pets):
    def read(expression, type_, nullable=True):
        scanner = Scanner(host)
        scanner.request_schema(pa.schema([pa.field("x", type_, nullable)]))
        return scanner.rows([pets(f"SELECT 0 AS other, {expression} AS x")])[0][0]

    assert read("2.0", pa.int64()) == 2
    assert read("7", pa.float64()) == 7
    assert read("NULL", pa.date32()) is None
    assert read("'2024-01-31'", pa.date32()) == dt.date(2024, 1, 31)
    for expression, type_ in (
        ("2.5", pa.int64()),
        ("300", pa.int8()),
        ("5", pa.date32()),
        ("'a'", pa.int32()),
    ):
        with fails(Code.INVALID_INPUT, "column `x`"):
            read(expression, type_)
    with fails(Code.CORRUPT, "'x'.*non-nullable"):
        read("NULL", pa.int64(), nullable=False)
    with fails(Code.CORRUPT, "column `x`", "UTF"):
        read("CAST(x'ff' AS TEXT)", pa.string())


def test_a_failure_in_the_middle_of_a_stream(host, pets):
    with fails(Code.UNAVAILABLE, "Type mismatch"):
        Scanner(host).rows([pets("SELECT iif(id < 2000, id, 'text') FROM pets")])


def test_postgresql(host, server):
    server.run("""
        CREATE TABLE items AS SELECT n::int, 'é' || n AS name, (n / 8.0)::numeric(9, 3) AS price,
            ARRAY[n, NULL] AS pair, timestamptz '2024-01-01 00:00Z' + n * interval '1 second' AS seen
        FROM generate_series(0, 19999) AS n
    """)
    start = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
    expected = [
        (n, f"é{n}", Decimal(n) / 8, [n, None], start + dt.timedelta(seconds=n)) for n in range(20_000)
    ]
    scanner, range_ = (
        Scanner(host),
        adbc_range("postgresql", server.uri, query_sql="SELECT * FROM items ORDER BY n"),
    )
    own = scanner.open(range_)
    assert own.field("price").type.storage_type == pa.string()
    scanner.request_schema(own.set(2, pa.field("price", pa.decimal128(9, 3))))
    assert scanner.rows([range_]) == expected
    scanner.request_schema(own.set(2, pa.field("price", pa.decimal128(9, 2))))
    with fails(Code.INVALID_INPUT, "column `price`", "0.125"):
        scanner.rows([range_])
    assert scanner.counters()["AdbcDatabasesOpened"] == 1


def test_the_stall_timeout_cancels_a_query_on_postgresql(server):
    scanner = Scanner(Host(driver_dirs=str(SITE_PACKAGES), stall_timeout="1s"))
    with fails(Code.UNAVAILABLE, "stall_timeout"):
        scanner.rows([adbc_range("postgresql", server.uri, query_sql="SELECT pg_sleep(3600)::text")])
    wait_until(
        lambda: server.run("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "0"
    )


def test_no_password_is_shown_though_the_driver_echoes_it(host, server):
    scanner, said = Scanner(host), []
    for driver, uri, extra in [
        ("postgresql", f"postgresql://tester:{PASSWORD}%zz@{server.address}/postgres", {}),
        ("postgresql", f"postgresql://tester:{PASSWORD}@[{server.address}/postgres", {}),
        ("postgresql", server.uri, {"query_sql": f"SELECT '{PASSWORD}'::int"}),
        ("flightsql", f"grpc://tester:{PASSWORD}@127.0.0.1:port", {}),
        ("sqlite", f"file:/absent/pets.db?password={PASSWORD}", {}),
    ]:
        with pytest.raises(LaketailError, match=r"\*\*\*") as caught:
            scanner.rows([adbc_range(driver, uri, **{"query_sql": "SELECT 1", **extra})])
        said.append(caught.value)
    assert not re.search(PASSWORD.replace("-", "|"), f"{said} {host.log} {scanner.counters()}")


def test_flight_sql_by_partition_descriptor_and_by_query(host, flight):
    scanner, ranges = Scanner(host), partitions(flight, "numbers")
    assert len(ranges) == 3
    for given in (ranges, [adbc_range("flightsql", flight.uri, query_sql="numbers")]):
        assert scanner.rows(given) == [(n,) for n in range(15_000)]


def test_closing_a_partition_cancels_it_on_the_server(host, flight):
    flight.results["endless"] = [pa.table({"n": [1]})]
    scanner = Scanner(host)
    scanner.open(partitions(flight, "endless")[0])
    assert scanner.next().num_rows == 1
    scanner.close_range()
    wait_until(flight.cancelled.is_set)


def offsets_at_every_depth(array):
    children = [array.values] if hasattr(array, "values") else []
    children += (
        [array.field(n) for n in range(array.type.num_fields)] if pa.types.is_struct(array.type) else []
    )
    return {array.offset}.union(*map(offsets_at_every_depth, children))


def test_only_safe_types_come_out_at_every_depth(host, flight):
    texts = ["a", None, "longer than twelve bytes", "a"] * 5
    raw, flags = [text and text.encode() for text in texts], [[True, None], None, [], [False]] * 5
    lists = pa.list_(pa.bool_())
    columns = [
        (pa.array(texts, pa.string_view()), pa.string()),
        (pa.array(texts, pa.large_string()), pa.string()),
        (pa.array(texts).dictionary_encode(), pa.string()),
        (pa.RunEndEncodedArray.from_arrays([3, 20], pa.array(["x", None], pa.large_string())), pa.string()),
        (pa.array(raw, pa.binary_view()), pa.binary()),
        (pa.array(raw, pa.large_binary()), pa.binary()),
        (pa.array([b"ab", None] * 10, pa.binary(2)), pa.binary()),
        (pa.array(flags, pa.large_list(pa.bool_())), lists),
        (pa.array(flags, pa.list_view(pa.bool_())), lists),
        (pa.array(flags, pa.large_list_view(pa.bool_())), lists),
        (pa.array([[True, False], None] * 10, pa.list_(pa.bool_(), 2)), lists),
        (pa.array([n % 3 == 0 for n in range(20)]), pa.bool_()),
        (pa.array([255] * 20, pa.uint8()), pa.int16()),
        (pa.array([2**64 - 1] * 20, pa.uint64()), pa.decimal128(20, 0)),
        (pa.array([Decimal("1.5")] * 20, pa.decimal256(9, 1)), pa.decimal128(9, 1)),
    ]

    def nested(array):
        row = pa.StructArray.from_arrays([array], ["inner"])
        return pa.MapArray.from_arrays(
            range(21), pa.array(range(20)), pa.ListArray.from_arrays(range(21), row)
        )

    columns += [
        (nested(array), pa.map_(pa.int64(), pa.list_(pa.struct([("inner", safe)]))))
        for array, safe in columns
    ]
    table = pa.table({f"c{n}": array for n, (array, _) in enumerate(columns)})
    flight.results["types"] = [table]
    scanner = Scanner(host)
    scanner.set_batch_rows(3)
    batches = list(scanner.batches(partitions(flight, "types")))
    assert scanner.schema.types == [safe for _, safe in columns]
    assert pa.Table.from_batches(batches).to_pylist() == table.to_pylist()
    assert set().union(*(offsets_at_every_depth(column) for batch in batches for column in batch)) == {0}


def test_a_requested_struct_is_matched_by_name_and_may_be_pruned(host, flight):
    flight.results["rows"] = [pa.table({"r": [[{"Id": 1, "Name": "a"}, None]]})]
    scanner, ranges = Scanner(host), partitions(flight, "rows")
    scanner.request_schema(pa.schema([("r", pa.list_(pa.struct([("name", pa.binary())])))]))
    assert scanner.rows(ranges) == [([{"name": b"a"}, None],)]
    scanner.request_schema(pa.schema([("r", pa.list_(pa.struct([("age", pa.int8())])))]))
    with fails(Code.STALE, "column `r`", "`age`"):
        scanner.rows(ranges)


GO_HOST = """
import json, sys, threading
from pathlib import Path
from hosts.c_abi import Host, Scanner
range_, results = json.loads(sys.argv[1]), []

def read():
    scanner = Scanner(Host())
    total = sum(batch["n"].sum().as_py() for batch in scanner.batches([range_]))
    results.append((total, scanner.counters()["AdbcDriversHashed"]))

for _ in range(100):
    read()
for _ in range(20):
    threads = [threading.Thread(target=read) for _ in range(16)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
maps = Path("/proc/self/maps").read_text().splitlines()
copies = {line.split()[4] for line in maps if "laketail-driver" in line}
print(json.dumps([results, len(copies)]))
"""


def test_a_go_driver_under_many_hosts_and_short_lived_threads(flight, environment):
    command = [sys.executable, "-c", GO_HOST, json.dumps(partitions(flight, "numbers")[0])]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    total = sum(range(5000))
    assert json.loads(run.stdout) == [[[total, 1]] + [[total, 0]] * 419, 1]


def test_a_go_driver_under_the_command_lines_threads(flight, environment):
    """Rust's threads have small signal stacks, and take them down as they end."""
    lines = "\n".join(map(json.dumps, partitions(flight, "numbers") * 100))
    command = [PROGRAM, "scan", "--threads", "300", "--format", "csv"]
    run = subprocess.run(command, input=lines, env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert sum(map(int, run.stdout.split()[1:])) == 100 * sum(range(15_000))


def test_driver_check(environment, server):
    def check(path, *options):
        command = [PROGRAM, "driver", "check", path, *(f"--option={option}" for option in options)]
        run = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (run.returncode == 0) == (run.stderr == "")
        return run.stderr or {line[:12].strip(): line[13:] for line in run.stdout.splitlines()}

    path = driver_path("sqlite")
    report = check(path.as_uri())
    assert report.pop("version")
    assert report == {
        "path": str(path),
        "md5": hashlib.md5(path.read_bytes()).hexdigest(),
        "sha256": "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest(),
        "pinned by": "nothing",
        "entry point": "AdbcDriverSqliteInit",
        "ADBC": "1.1.0",
        "name": "ADBC SQLite Driver",
    }
    assert report["md5"] in check(path, "driver_checksum=" + "0" * 32)
    assert "outside driver_dirs" in check(PROGRAM)
    assert "--option uri=" in check(driver_path("postgresql"))["name"]
    assert check(driver_path("postgresql"), f"uri={server.uri}")["name"] == "ADBC PostgreSQL Driver"


def test_the_manuals_verified_scan(tmp_path, pets):
    example = sample("export LAKETAIL_CONFIG", "docs/drivers.md")
    assert "| pet 1 |" in run_shell(example.replace("/opt/adbc", str(driver_path("sqlite").parent)), tmp_path)


def test_a_connection_serves_one_scanners_selects_and_no_other_statement_or_scanner(host, server):
    def backend(scanner, sql="SELECT pg_backend_pid()"):
        return scanner.rows([adbc_range("postgresql", server.uri, query_sql=sql)])

    scanner = Scanner(host)
    # A connection is kept for a second, which a busy machine may miss now and then.
    wait_until(lambda: backend(scanner) == backend(scanner))
    assert backend(scanner, "WITH one AS (SELECT 1) SELECT pg_backend_pid()") != backend(scanner)
    assert backend(scanner) != backend(Scanner(host))
