"""A forked child makes its own connections, and leaves its parent's alone."""

import gc
import multiprocessing
import sqlite3

import adbc_driver_manager as adbc
import pytest

from hosts.adbc import connect, query
from hosts.c_abi import Code, Host, Scanner, rows_of
from measured import measured
from servers import SITE_PACKAGES, driver_path
from support import ID_VALUE, assert_same_rows, fails


def rows_through_each_door(uri, sql, database):
    host = Host(driver_dirs=str(SITE_PACKAGES))
    adbc_range = {"driver_path": str(driver_path("sqlite")), "uri": database, "query_sql": "SELECT 7"}
    assert Scanner(host).rows([adbc_range]) == [(7,)]
    with connect(uri) as connection:
        return query(connection, sql), Scanner(host).rows(host.plan(uri, sql).ranges)


def in_parent_and_pool(*arguments):
    before = rows_through_each_door(*arguments)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        in_children = pool.starmap_async(rows_through_each_door, [arguments] * 4).get(60)
    return [before, *in_children, rows_through_each_door(*arguments)]


def test_a_pool_of_forked_workers_after_a_query_in_the_parent(cluster, orders, tmp_path):
    sqlite3.connect(database := str(tmp_path / "empty.db")).close()
    results, _ = measured(in_parent_and_pool, cluster.uri, f"SELECT * FROM {orders.name}", database)
    assert len(results) == 6
    for through_adbc, through_c in results:
        assert_same_rows(through_adbc, orders.rows)
        assert_same_rows(through_c, orders.rows)


def fork_with_open_handles(uri, sql, other):
    host, connection = Host(), connect(uri)
    scanner, cursor = Scanner(host), connection.cursor()
    scanner.set_batch_rows(1)
    batches = scanner.batches(host.plan(uri, sql).ranges)
    rows, stream = rows_of(next(batches)), cursor.execute(sql).fetch_record_batch()

    def use_and_free():
        for call in (scanner.next, scanner.cancel, lambda: host.plan(uri, sql), lambda: Scanner(host)):
            with fails(Code.INVALID_INPUT, "fork"):
                call()
        with pytest.raises(adbc.Error, match="fork"):
            connection.adbc_get_table_schema(other, db_schema_filter="db")
        with pytest.raises(OSError, match="fork"):
            stream.read_next_batch()
        scanner.close()
        host.close()
        cursor.close()
        connection.close()
        gc.collect()

    child = multiprocessing.get_context("fork").Process(target=use_and_free, daemon=True)
    child.start()
    child.join(60)
    rows += [row for batch in batches for row in rows_of(batch)]
    return child.exitcode, [rows, rows_of(stream.read_all()), query(connection, sql)]


def test_inherited_handles_name_the_fork_and_the_parent_reads_on(cluster, orders):
    other = cluster.create(ID_VALUE)
    (status, results), _ = measured(
        fork_with_open_handles, cluster.uri, f"SELECT * FROM {orders.name}", other.table
    )
    assert status == 0
    for rows in results:
        assert_same_rows(rows, orders.rows)
