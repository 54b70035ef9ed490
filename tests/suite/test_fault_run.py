"""A seeded run of scans of every kind, under faults. `make faults` runs the long form."""

import contextlib
import os
import random
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import Cluster
from cluster.bulk import BULK_COLUMNS, Bulk
from cluster.proxy import Proxy
from hosts.c_abi import Code, Host, LaketailError, Scanner
from servers import SITE_PACKAGES, driver_path
from servers.faults import PASSING, Faults, s3_proxy
from servers.minio import minio
from support import DISABLED, REQUIRED, damage_file, tiny_disk, wait_until
from test_s3 import WAREHOUSE, be_properties, uploaded

SCANS = int(os.environ.get("FAULT_SCANS", "24"))
SEED = int(os.environ.get("FAULT_SEED", "1"))
#: Far above any deadline here. It only keeps a scan that never ends from hanging the run.
NEVER = 120


class World:
    """Three tablet servers, of which one can be killed, and an S3 lake, all behind faulty proxies."""

    def __init__(self, stack, home):
        self.faults, self.random = Faults(SEED), random.Random(SEED)
        settings = {"default.replication.factor": "3", "zookeeper.client.session-timeout": "4s"}
        self.cluster = cluster = stack.enter_context(
            Cluster(tablets=2, killable_tablet=True, settings=settings)
        )
        s3 = stack.enter_context(minio())
        self.proxy = stack.enter_context(Proxy(cluster.address, self.faults))
        self.storage = {
            **be_properties(s3),
            "AWS_ENDPOINT": stack.enter_context(s3_proxy(s3.endpoint, self.faults)),
        }

        self.keyed = Bulk(cluster.create(BULK_COLUMNS, key=["id"], buckets=3), keys=9000)
        for count in (9000, 1000):
            self.keyed.change(count)
            self.keyed.table.tier()
        self.keyed.table.snapshot()
        self.keyed.change(6000)
        log = cluster.create(
            {"id": "BIGINT", "stamp": "BIGINT", "text": "BYTES"}, buckets=3, bucket_key=["id"]
        )
        for round_ in range(8):
            log.put(*((n, round_, self.random.randbytes(1000)) for n in range(100)))
            if round_ == 1:
                log.tier()
        for table in (self.keyed.table, log):
            uploaded(s3, cluster, table)
        with contextlib.closing(sqlite3.connect(home / "one.db")) as database, database:
            database.execute("CREATE TABLE one AS SELECT 1 AS id, 2 AS stamp")
        driver = {"driver_path": str(driver_path("sqlite")), "uri": str(home / "one.db")}
        self.adbc = {**driver, "query_sql": "SELECT * FROM one"}
        #: A table, the options to plan it with, and its ids and stamps.
        self.reads = [
            (self.keyed.table, {**REQUIRED, **WAREHOUSE}, Counter(self.keyed.stamps.items())),
            (self.keyed.table, REQUIRED, Counter(self.keyed.stamps.items())),
            (self.keyed.table, DISABLED, Counter(self.keyed.stamps.items())),
            (log, {**REQUIRED, **WAREHOUSE}, Counter(row[:2] for row in log.rows)),
        ]

    def scan(self, read, **settings):
        """Plans and reads. Gives `None` for the model's rows, or else the error."""
        table, options, expected = read
        host = Host(**{"stall_timeout": "30s", "driver_dirs": str(SITE_PACKAGES), **settings})
        try:
            plan = host.plan(self.proxy.uri, f"SELECT * FROM {table.name}", {**options, **self.storage})
            rows = Scanner(host, self.storage).rows([*plan.ranges, self.adbc])
        except LaketailError as error:
            assert error.code != Code.INTERNAL, error
            return error
        assert Counter(row[:2] for row in rows) == expected + Counter([(1, 2)])
        return None

    @contextlib.contextmanager
    def scans(self, count, **settings):
        """They run while the block does. Gives a list that then holds their errors."""
        errors, reads = [], [self.reads[n % len(self.reads)] for n in range(count)]
        with ThreadPoolExecutor(6) as pool:
            limits = self.random.choices(["2GiB", "6MiB"], k=count)
            running = [
                pool.submit(self.scan, read, **{"memory_limit": limit, **settings})
                for read, limit in zip(reads, limits, strict=True)
            ]
            yield errors
            errors.extend(filter(None, (scan.result(NEVER) for scan in running)))


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield World(stack, tmp_path_factory.mktemp("world"))


@pytest.fixture
def world(started):
    started.faults.kinds = ()
    started.faults.struck.clear()
    return started


def test_resets_cuts_delays_and_refusals_all_pass(world):
    world.faults.kinds = PASSING
    with world.scans(SCANS) as errors:
        pass
    assert errors == [] and set(world.faults.struck) == {*PASSING, "none"}


def test_frozen_connections_give_rows_or_name_the_stall_timeout(world):
    world.faults.kinds = ["freeze", *PASSING]
    with world.scans(SCANS // 2, stall_timeout="1s") as errors:
        pass
    assert all("stall_timeout" in str(error) for error in errors)
    assert world.faults.struck["freeze"] and len(errors) < SCANS // 2


def test_a_server_is_killed_and_leaders_move(world):
    cluster = world.cluster
    with world.scans(SCANS) as errors:
        wait_until(lambda: world.faults.struck["none"] > 40)
        cluster.kill_and_restart_tablet()
    assert errors == []
    with world.scans(SCANS) as errors:
        cluster.servers.call("stop_tablet", id=0)
        cluster.servers.call("start_tablet", id=0)
    assert errors == []


def test_files_that_are_missing_cut_or_flipped_are_named_at_once(world):
    name = world.keyed.table.table
    lake = sorted(world.cluster.lake_folder(world.keyed.table).glob("bucket-*/data-*"))
    snapshot = sorted(world.cluster.home.glob(f"remote/kv/db/{name}-*/*/shared/*"))
    for n in range(SCANS // 2):
        files, read = [(lake, world.reads[1]), (snapshot, world.reads[2])][n % 2]
        file, damage = world.random.choice(files), ["missing", "cut", "flipped"][n % 3]
        whole = file.read_bytes()
        damage_file(file, damage)
        error = world.scan(read, stall_timeout="1h")
        file.write_bytes(whole)
        # The flipped bit may lie in a column that no read needs.
        assert (error is None and damage == "flipped") or (
            error.code in (Code.STALE, Code.CORRUPT) and file.name in str(error)
        )


def test_a_full_spill_disk_fails_only_the_scans_that_need_it(world, tmp_path):
    with (
        tiny_disk(tmp_path) as folder,
        world.scans(SCANS // 2, spill_dir=str(folder), memory_limit="3MiB") as errors,
    ):
        pass
    assert errors and all(error.code == Code.LIMIT_EXCEEDED for error in errors)
    assert any("is full" in str(error) for error in errors) and len(errors) < SCANS // 2
