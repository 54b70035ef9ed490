"""Lakes, KV snapshots and remote logs on a real S3 server."""

import random
import time

import pytest

from cluster import Cluster
from cluster.proxy import TOKEN, Proxy, Refusal, inside
from hosts.c_abi import Code, Host, Scanner
from servers.faults import Faults, s3_proxy
from servers.minio import ACCESS_KEY, BUCKET, REGION, SECRET_KEY, minio
from servers.rest_catalog import rest_catalog, rest_options
from support import (
    DELETION_VECTORS,
    NOISE,
    ONE_LOCAL_SEGMENT,
    SMALL_FILES,
    assert_same_rows,
    fails,
    plan_of,
    wait_until_remote,
    write_noise,
)
from test_cli import json_rows, laketail

LAKE = "fluss.lake.paimon."
WAREHOUSE = {f"{LAKE}warehouse": f"s3://{BUCKET}/lake"}


@pytest.fixture(scope="module")
def s3():
    with minio() as started:
        yield started


@pytest.fixture(scope="module")
def on_s3(s3):
    """Its remote storage is S3, and it hands out tokens that it gets from MinIO's STS."""
    storage = {
        "remote.data.dir": f"s3://{BUCKET}/fluss",
        "s3.endpoint": s3.endpoint,
        "s3.region": REGION,
        # Without Hadoop in this list, the S3 plugin uses its own, which is newer than the lake's.
        "plugin.classloader.parent-first-patterns.default": (
            "java.,org.apache.fluss.,org.slf4j,org.apache.log4j"
        ),
        "s3.access-key": ACCESS_KEY,
        "s3.secret-key": SECRET_KEY,
        "s3.path-style-access": "true",
        "s3.assumed.role.arn": "arn:aws:iam::123456789012:role/reader",
        "s3.assumed.role.sts.endpoint": s3.endpoint,
    }
    with Cluster(settings={**SMALL_FILES, "kv.rocksdb.writebuffer.size": "64mb", **storage}) as started:
        yield started


def be_properties(s3):
    keys = {"AWS_ACCESS_KEY": ACCESS_KEY, "AWS_SECRET_KEY": SECRET_KEY}
    return {**keys, "AWS_ENDPOINT": s3.endpoint, "AWS_REGION": REGION, "use_path_style": "true"}


def uploaded(s3, cluster, table):
    s3.upload(cluster.lake_folder(table), f"lake/db.db/{table.table}")
    return table


def test_a_filter_decodes_only_the_pages_that_it_needs(host, cluster, s3):
    table = cluster.create(
        {"id": "INT", "noise": "BYTES"}, key=["id"], properties={"paimon.parquet.page.row.count.limit": "100"}
    )
    table.put(*((n, random.Random(n).randbytes(1000)) for n in range(6000)))
    table.tier()
    options = {**WAREHOUSE, **be_properties(s3)}
    for wanted in ([3050, 3150], [0, 3050, 5999]):
        scanner, sql = (
            Scanner(host, options),
            f"SELECT * FROM {uploaded(s3, cluster, table).name} WHERE id IN {tuple(wanted)}",
        )
        assert scanner.rows(host.plan(cluster.uri, sql, options).ranges) == [table.rows[n] for n in wanted]
        assert scanner.counters()["FlussLakeRowsRead"] <= 500


def test_each_spelling_of_the_options_and_no_secret_in_a_plan(host, cluster, orders, s3):
    uploaded(s3, cluster, orders)
    values = (ACCESS_KEY, SECRET_KEY, "true", s3.endpoint)
    spellings = [
        ("s3.access-key", "s3.secret-key", "s3.path-style-access", "s3.endpoint"),
        ("s3.access.key", "s3.secret.key", "s3.path.style.access", "s3.endpoint"),
        ("fs.s3a.access.key", "fs.s3a.secret.key", "fs.s3a.path.style.access", "fs.s3a.endpoint"),
    ]
    catalogs = [
        {LAKE + name: value for name, value in zip(names, values, strict=True)} for names in spellings
    ]
    for options in [*catalogs, be_properties(s3)]:
        plan = plan_of(host, cluster, orders, options={**WAREHOUSE, **options})
        assert plan.ranges[0]["lake.table_path"].startswith("s3://")
        assert SECRET_KEY not in str(plan.ranges)
        secrets = {name: value for name, value in options.items() if "key" in name.lower()}
        assert_same_rows(Scanner(host, secrets).rows(plan.ranges), orders.rows)
    for wrong in ({**secrets, "AWS_SECRET_KEY": "wrong"}, {"AWS_CREDENTIALS_PROVIDER_TYPE": "ANONYMOUS"}):
        with fails(Code.PERMISSION_DENIED, "s3://"):
            Scanner(host, wrong).rows(plan.ranges)


@pytest.mark.parametrize(
    "properties",
    [{}, {"paimon.parquet.block.size": "1000000"}, {"paimon.file.format": "orc"}, DELETION_VECTORS],
    ids=str,
)
def test_files_of_many_requests(host, cluster, s3, properties):
    table, rng = cluster.create(NOISE, key=["n"], properties=properties), random.Random(0)
    for step in (1, 17):
        table.put(*((n, rng.randbytes(500)) for n in range(0, 20_000, step)))
        table.tier()
    table.delete(*((n,) for n in range(0, 20_000, 100)))
    options = {**WAREHOUSE, **be_properties(s3)}
    plan = plan_of(host, cluster, uploaded(s3, cluster, table), options=options)
    assert_same_rows(Scanner(host, options).rows(plan.ranges), table.rows)

    largest = max(table.lake_files(), key=lambda file: file["size"])["path"].split("/")[-1]
    s3.client.delete_file(f"{BUCKET}/lake/db.db/{table.table}/bucket-0/{largest}")
    with fails(Code.STALE, largest):
        Scanner(host, options).rows(plan.ranges)


@pytest.fixture(scope="module")
def remote_tables(on_s3):
    keyed = on_s3.create(NOISE, key=["n"], lake=False)
    keyed.put(*((n, random.Random(n).randbytes(500)) for n in range(15_000)))
    keyed.snapshot()
    keyed.delete((1,))
    log = on_s3.create(NOISE, lake=False, properties=ONE_LOCAL_SEGMENT)
    write_noise(log, 3)
    wait_until_remote(on_s3, log)
    return keyed, log


def test_snapshots_and_remote_logs_with_one_of_fluss_own_tokens(host, on_s3, remote_tables):
    with Proxy(on_s3.address) as proxy:
        for table in remote_tables:
            assert_same_rows(Scanner(host).rows(plan_of(host, proxy, table).ranges), table.rows)
        assert proxy.calls.count(TOKEN) == 1


def test_a_token_is_renewed_before_it_expires_even_within_a_range(host, on_s3, remote_tables):
    """A real token lasts an hour, so the proxy shortens its life."""
    with Proxy(on_s3.address) as proxy:
        proxy.hooks[TOKEN] = lambda request, ask: {**ask(), 3: [int(time.time() * 1000)]}
        scanner = Scanner(host)
        scanner.open(plan_of(host, proxy, remote_tables[0]).ranges[0])
        before, rows = proxy.calls.count(TOKEN), 0
        while batch := scanner.next():
            rows += len(batch)
        assert rows == len(remote_tables[0].rows)
        assert proxy.calls.count(TOKEN) > before > 0


def test_the_ranges_own_keys_serve_if_fluss_has_no_token(on_s3, s3, remote_tables):
    def refuse(request, ask):
        raise Refusal(30)

    host = Host()
    with Proxy(on_s3.address) as proxy:
        proxy.hooks[TOKEN] = refuse
        for table in remote_tables:
            rows = Scanner(host, be_properties(s3)).rows(plan_of(host, proxy, table).ranges)
            assert_same_rows(rows, table.rows)


def test_the_users_endpoint_outranks_the_one_in_fluss_token(on_s3, s3, remote_tables):
    def with_an_inner_address(request, ask):
        response = ask()
        (endpoint,) = (pair for pair in inside(response, 4) if pair[1][0].endswith(b"endpoint"))
        endpoint[2] = [b"http://127.0.0.1:1"]
        return response

    with Proxy(on_s3.address) as proxy:
        proxy.hooks[TOKEN] = with_an_inner_address
        for name in ("AWS_ENDPOINT", "fluss.client.fs.s3a.endpoint"):
            host, table = Host(stall_timeout="5s"), remote_tables[1]
            rows = Scanner(host, {name: s3.endpoint}).rows(plan_of(host, proxy, table).ranges)
            assert_same_rows(rows, table.rows)


def test_requests_are_signed_for_the_environments_region(cluster, orders):
    with minio(region="eu-north-1") as s3:
        options = {**WAREHOUSE, **be_properties(s3), "AWS_REGION": ""}
        flags = [f"--option={name}={value}" for name, value in options.items()]
        sql = f"SELECT * FROM {uploaded(s3, cluster, orders).name}"
        output = laketail("query", cluster.uri, sql, "--format=json", *flags, AWS_REGION="eu-north-1").stdout
    assert_same_rows(json_rows(output), orders.rows)


def test_a_rest_catalogs_storage_token_reaches_scans(host, cluster, orders, s3):
    token = {"s3.access-key": ACCESS_KEY, "s3.secret-key": SECRET_KEY, "s3.endpoint": s3.endpoint}
    copy = f"s3://{BUCKET}/lake/db.db/{uploaded(s3, cluster, orders).table}"
    with rest_catalog(cluster.lake_folder(orders), copy, {**token, "s3.path-style-access": "true"}) as uri:
        plan = plan_of(host, cluster, orders, options=rest_options(uri))
        assert SECRET_KEY not in str(plan.ranges) and "abc" not in plan.ranges[0].values()
        scanner = Scanner(Host(), {f"{LAKE}token": "abc"})
        assert_same_rows(scanner.rows(plan.ranges), orders.rows)


def test_the_storages_work_is_counted(host, cluster, s3):
    table = cluster.create(NOISE)
    write_noise(table, 3)
    table.tier()
    stored = sum(file["size"] for file in table.lake_files())
    for options in ({}, {**WAREHOUSE, **be_properties(s3)}):
        scanner = Scanner(host, options)
        scanner.rows(plan_of(host, cluster, uploaded(s3, cluster, table), options=options).ranges)
        counted = scanner.counters()
        assert 0.99 * stored < counted["StorageBytesRead"] < 1.2 * stored
        assert 1 < counted["StorageRequests"] < 100
        assert 0 < counted["StorageWaitTimeNanos"] < counted["ReadTimeNanos"]


def test_planning_may_outlast_the_stall_timeout_while_it_makes_progress(cluster, orders, s3):
    faults = Faults(0)
    faults.latency = 0.4
    with s3_proxy(s3.endpoint, faults) as slow:
        options = {**WAREHOUSE, **be_properties(s3), "AWS_ENDPOINT": slow}
        plan = plan_of(Host(stall_timeout="1500ms"), cluster, uploaded(s3, cluster, orders), options=options)
    assert plan.kinds == ["LAKE_SUPPRESS"] * 3 + ["PK_TAIL"] * 3
