"""What the tests share."""

import contextlib
import os
import random
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from hosts.c_abi import LaketailError, Scanner

ID_VALUE = {"id": "INT", "v": "INT"}
REQUIRED = {"fluss.union_read.mode": "required"}
DISABLED = {"fluss.union_read.mode": "disabled"}
DELETION_VECTORS = {"paimon.deletion-vectors.enabled": "true", "table.datalake.auto-compaction": "true"}
NOISE = {"n": "INT", "noise": "BYTES"}
ONE_LOCAL_SEGMENT = {"table.log.tiered.local-segments": "1"}
#: Server settings under which logs go remote, and RocksDB flushes and compacts, after a few megabytes.
SMALL_FILES = {
    "log.segment.file-size": "1mb",
    "remote.log.task-interval-duration": "200ms",
    "kv.snapshot.num-retained": "1",
    "kv.rocksdb.writebuffer.size": "64kb",
    "kv.rocksdb.compaction.level.target-file-size-base": "8kb",
    "kv.rocksdb.compaction.level.max-size-level-base": "8kb",
    "kv.rocksdb.compression.per.level": "NO,SNAPPY,LZ4,ZSTD,ZSTD,ZSTD,ZSTD",
}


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


def open_files():
    """What each of this process's file descriptors points to."""
    return [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]


def write_noise(table, megabytes):
    for n in range(2 * megabytes):
        table.put((n, random.Random(n).randbytes(500_000)))


def wait_until_remote(cluster, table):
    """Until the first segment of the table's log is in remote storage alone."""
    wait_until(lambda: not any(cluster.home.glob(f"tablet-*/db/{table.table}-*/*-0/{0:020}.log")))


def assert_modes_agree(host, cluster, table, expected=None, options=None):
    """The union read, the read without the lake, and the model: in values and in schema."""
    modes = [{**REQUIRED, **(options or {})}, {**DISABLED, **(options or {})}]
    assert len({plan_of(host, cluster, table, options=mode).schema for mode in modes}) == 1
    for mode in modes:
        assert_same_rows(
            read(host, cluster, table, options=mode), table.rows if expected is None else expected
        )


def damage_file(file, damage):
    """Makes it "missing", "cut" short, or "flipped" in one bit."""
    data = bytearray(file.read_bytes())
    data[len(data) // 3] ^= 1
    if damage == "missing":
        file.unlink()
    else:
        file.write_bytes(data if damage == "flipped" else data[: len(data) * 2 // 3])


@contextlib.contextmanager
def tiny_disk(mount_point):
    """A folder on a file system of 64 KiB, which a child process has mounted for itself."""
    script = 'mount -t tmpfs -o size=64k tiny "$0" && echo && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, mount_point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield f"/proc/{holder.pid}/root{mount_point}"
