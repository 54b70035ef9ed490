"""What the tests share."""

import contextlib
import re
import time
from collections import Counter

import pytest

from hosts.c_abi import LaketailError, Scanner

ID_VALUE = {"id": "INT", "v": "INT"}
REQUIRED = {"fluss.union_read.mode": "required"}
DISABLED = {"fluss.union_read.mode": "disabled"}
DELETION_VECTORS = {"paimon.deletion-vectors.enabled": "true", "table.datalake.auto-compaction": "true"}


def plan_of(host, cluster, table, columns="*", options=None):
    return host.plan(cluster.uri, f"SELECT {columns} FROM {table.name}", options)


def read(host, cluster, table, columns="*", options=None):
    """The table's rows. Every range must have the plan's schema."""
    plan = plan_of(host, cluster, table, columns, options)
    scanner = Scanner(host)
    assert all(scanner.open(range_) == plan.schema for range_ in plan.ranges)
    return scanner.rows(plan.ranges)


def assert_same_rows(actual, expected):
    """In any order. Rows that hold lists cannot be hashed, and are sorted by their first column."""
    try:
        assert Counter(actual) == Counter(expected)
    except TypeError:
        assert sorted(actual, key=lambda row: row[0]) == sorted(expected, key=lambda row: row[0])


def doris_range(cluster, table, kind, start, stop, **extra):
    """A range with only the keys that Doris itself sends."""
    return {
        "fluss.range_type": kind,
        "fluss.client.bootstrap.servers": cluster.address,
        "fluss.db_name": table.database,
        "fluss.table_name": table.table,
        "fluss.bucket_id": "0",
        "fluss.log_start_offset": str(start),
        "fluss.log_stop_offset": str(stop),
        **extra,
    }


@contextlib.contextmanager
def fails(code, *named):
    with pytest.raises(LaketailError) as caught:
        yield
    assert caught.value.code == code, caught.value
    for text in named:
        assert re.search(text, str(caught.value)), caught.value


def wait_until(condition):
    """For a server to get into a state. The bound only keeps a broken run from hanging."""
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("the state was never reached")
