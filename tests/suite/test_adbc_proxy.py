"""laketail in front of another driver. Each case runs in a process, whose host reads its own settings."""

import contextlib
import datetime as dt
import hashlib
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys

import pyarrow as pa
import pytest

from hosts import LIBRARY
from hosts.c_abi import rows_of
from hosts.doris_adbc import Catalog
from servers import SITE_PACKAGES, driver_path
from servers.flight_sql import FlightSql
from support import wait_until

PETS = [(n, f"pet {n}" if n % 5 else None, n / 4) for n in range(3000)]
CLIENT = """
import pickle, sys, pyarrow
from adbc_driver_manager import dbapi
driver, options, expression = pickle.load(sys.stdin.buffer)
connection = dbapi.connect(driver=driver, db_kwargs=options, autocommit=True)
with connection, connection.cursor() as cursor:
    def unprepared(sql):
        return cursor.adbc_statement.set_sql_query(sql) or cursor.adbc_statement
    def rows(sql):
        return cursor.execute(sql).fetch_arrow_table()
    def partition(descriptor):
        return cursor.adbc_read_partition(descriptor) or cursor.fetch_arrow_table()
    pickle.dump(eval(expression), sys.stdout.buffer)
"""


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "drivers").mkdir(exist_ok=True)
    settings = f'driver_dirs = ["{SITE_PACKAGES}", "{tmp_path}/drivers"]\nstall_timeout = "3s"'
    (tmp_path / "laketail.toml").write_text(settings)
    return {**os.environ, "LAKETAIL_CONFIG": tmp_path / "laketail.toml"}


@pytest.fixture
def pets(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "pets.db")) as database, database:
        database.execute("CREATE TABLE pets (id, name, weight)")
        database.executemany("INSERT INTO pets VALUES (?, ?, ?)", PETS)
    return {"uri": str(tmp_path / "pets.db")}


def verified(path):
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return {"adbc.driver_path": str(path), "adbc.driver_checksum": f"sha256:{digest}"}


def evaluate(environment, options, expression, driver=LIBRARY):
    request = pickle.dumps((str(driver), options, expression))
    done = subprocess.run([sys.executable, "-c", CLIENT], input=request, capture_output=True, env=environment)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return pickle.loads(done.stdout)


def test_every_read_call_gets_sqlites_own_answer(environment, pets):
    calls = """[
        rows("SELECT * FROM pets"),
        [batch.num_rows for batch in rows("SELECT * FROM pets").to_batches()],
        connection.adbc_get_info(),
        connection.adbc_get_table_types(),
        connection.adbc_get_table_schema("pets"),
        connection.adbc_get_objects(table_name_filter="p%", table_types_filter=["table"]).read_all(),
        connection.adbc_current_catalog,
    ]"""
    options, sqlite = {**pets, "adbc.sqlite.query.batch_rows": "700"}, driver_path("sqlite")
    through = evaluate(environment, {**options, **verified(sqlite)}, calls)
    assert through == evaluate(environment, options, calls, sqlite)
    assert rows_of(through[0]) == PETS


def test_doris_falls_back_to_sql_for_a_driver_without_partitions(environment, pets):
    catalog = Catalog({**pets, **verified(driver_path("sqlite"))}, environment)
    scan = catalog.plan("main", "pets", ["name", "id"], ['"id" < 10'])
    assert scan.descriptors is None
    assert rows_of(*catalog.read(scan)) == [(name, n) for n, name, _ in PETS[:10]]


def test_flight_sql_by_query_and_by_partition_in_safe_types(environment):
    flight_sql = driver_path("flightsql")
    with FlightSql() as server:
        server.results["numbers"] = [pa.table({"n": range(start, start + 5000)}) for start in (0, 5000)]
        odd = {
            "u": pa.array([200], pa.uint8()),
            "t": [dt.time(1, 2)],
            "d": [dt.timedelta(seconds=1)],
            "x": [None],
        }
        server.results["odd"] = [pa.table(odd)]
        bare, proxied = {"uri": server.uri}, {"uri": server.uri, **verified(flight_sql)}
        # DB-API would prepare the statement, which this small server cannot do.
        plan = "unprepared({!r}).execute_partitions()[0]"
        whole = "pyarrow.table(unprepared({!r}).execute_query()[0])"
        expected = evaluate(environment, bare, whole.format("numbers"), flight_sql)
        assert evaluate(environment, proxied, whole.format("numbers")) == expected
        parts = evaluate(environment, proxied, plan.format("numbers"))
        assert evaluate(environment, proxied, f"list(map(partition, {parts}))") == server.results["numbers"]
        safe = evaluate(environment, proxied, whole.format("odd"))
        assert safe.schema.types == [pa.int16(), pa.string(), pa.string(), pa.string()]
        assert rows_of(safe) == [(200, "01:02:00", "PT1S", None)]


def test_a_changed_file_is_refused_when_opened_and_on_an_open_connection(environment, pets, tmp_path):
    copy = tmp_path / "drivers/libadbc_driver_sqlite.so"
    shutil.copy(driver_path("sqlite"), copy)
    options = {**pets, **verified(copy)}
    change = f"open({str(copy)!r}, 'ab', buffering=0).write(b'x')"
    with pytest.raises(RuntimeError, match="(?s)in rows.*UNAUTHORIZED.*but driver_checksum expects"):
        evaluate(environment, options, f"rows('SELECT 1'), {change}, rows('SELECT 1')")
    with pytest.raises(RuntimeError, match="(?s)in connect.*but driver_checksum expects"):
        evaluate(environment, options, "0")


def test_no_option_reaches_outside_driver_dirs(faulty, environment, tmp_path):
    outside = faulty.build().rename(tmp_path / "liboutside.so")
    (tmp_path / "drivers/liblink.so").symlink_to(outside)
    for path in (outside, "liblink.so", tmp_path / "drivers/../liboutside.so"):
        options = {"uri": "x", "adbc.driver_path": str(path)}
        with pytest.raises(RuntimeError, match=r"outside driver_dirs|`\.\.`"):
            evaluate(environment, options, "0")
        with pytest.raises(RuntimeError, match="unknown key `driver_dirs`"):
            evaluate(environment, {**options, "adbc.driver_dirs": str(tmp_path)}, "0")
    assert faulty.loads() == 0


def test_a_driver_that_hangs_gets_a_deadline(faulty, environment):
    options = {"uri": str(faulty.journal), **verified(faulty.build())}
    with pytest.raises(RuntimeError, match="stall_timeout"):
        evaluate(environment, options, "rows('block')")
    wait_until(lambda: "release statement" in faulty.calls())


def test_writes_are_refused_and_a_rollback_never_claims_to_have_undone_one(environment, pets):
    options = {**pets, **verified(driver_path("sqlite"))}
    for sql in ("DELETE FROM pets", "WITH all_ AS (SELECT 1) DELETE FROM pets RETURNING *"):
        with pytest.raises(RuntimeError, match="the proxy only reads"):
            evaluate(environment, options, f"rows({sql!r})")
    rollback = "connection.adbc_connection.rollback()"
    assert evaluate(environment, options, f"[rows('SELECT * FROM pets').num_rows, {rollback}]") == [
        3000,
        None,
    ]
    with pytest.raises(RuntimeError, match="roll"):
        evaluate(environment, options, f"[rows('SELECT sqlite_version()'), {rollback}]")
