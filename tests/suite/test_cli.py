"""The command line."""

import csv
import io
import json
import os
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hosts import PROGRAM
from hosts.c_abi import rows_of
from support import ID_VALUE, assert_same_rows
from test_types import COLUMNS, typed_rows


def laketail(*arguments, stdin=b"", status=0, **variables):
    command, environment = [PROGRAM, *map(str, arguments)], {**os.environ, **variables}
    run = subprocess.run(command, input=stdin, capture_output=True, env=environment)
    assert run.returncode == status, run.stderr
    return run


def json_rows(output):
    return [tuple(json.loads(line).values()) for line in output.splitlines()]


@pytest.fixture
def query(cluster, orders):
    def run(sql, *flags, status=0):
        return laketail("query", cluster.uri, sql.format(orders.name), *flags, status=status)

    return run


def test_json_and_csv(query, orders):
    assert_same_rows(json_rows(query("SELECT * FROM {}", "--format", "json").stdout), orders.rows)
    header, *rows = csv.reader(io.StringIO(query("SELECT * FROM {}", "--format", "CSV").stdout.decode()))
    assert header == ["id", "item", "amount"]
    assert_same_rows(
        [(int(n), item, int(amount) if amount else None) for n, item, amount in rows], orders.rows
    )


def test_every_type_in_every_format(cluster, tmp_path):
    table = cluster.create(COLUMNS, lake=False)
    table.put(*typed_rows(0, 3))

    def output(format_):
        return laketail("query", cluster.uri, f"SELECT * FROM {table.name}", "--format", format_).stdout

    assert rows_of(pa.ipc.open_stream(output("arrow")).read_all()) == table.rows
    assert rows_of(pq.read_table(pa.BufferReader(output("parquet")))) == table.rows
    second = json.loads(output("json").splitlines()[1])
    assert second["c5"] == "inf"
    assert second["c31"] == {"2": [None, {"at": "2024-03-15T13:45:30Z", "raw": "7a", "t": "01:00:00"}]}
    _, _, second, nulls = csv.reader(io.StringIO(output("csv").decode()))
    assert (second[12], second[28], set(nulls[1:])) == (table.rows[1][12], "[1,null,3]", {""})
    assert "[1, NULL, 3]" in output("table").decode()


def test_count_and_limit(query, orders):
    count = len(orders.rows)
    assert query("select count(*) from {} limit 1;").stdout.decode().split() == (
        f"+----------+ | count(*) | +----------+ | {count} | +----------+".split()
    )
    assert query("SELECT count(*) FROM {} LIMIT 0", "--format", "csv").stdout == b"count(*)\n"
    assert query("SELECT id FROM {} LIMIT 0", "--format", "csv").stdout == b"id\n"
    for limit in (1, 500, 5000):
        rows = json_rows(
            query(f"SELECT * FROM {{}} LIMIT {limit}", "--format", "json", "--threads", 3).stdout
        )
        assert len(set(rows)) == len(rows) == min(limit, count) and set(rows) <= set(orders.rows)


def test_batch_rows_and_stats(query, orders):
    run = query("SELECT id FROM {}", "--format", "arrow", "--batch-rows", 7, "--threads", 2, "--stats")
    assert max(batch.num_rows for batch in pa.ipc.open_stream(run.stdout)) == 7
    assert f"RowsReturned: {len(orders.rows)}\n" in run.stderr.decode()


def test_a_plan_can_be_scanned_from_a_pipe_or_a_saved_file(cluster, orders, tmp_path):
    plan = laketail("plan", cluster.uri, f"SELECT * FROM {orders.name}").stdout
    assert all(isinstance(value, str) for line in plan.splitlines() for value in json.loads(line).values())
    assert_same_rows(json_rows(laketail("scan", "--format", "json", stdin=plan).stdout), orders.rows)
    saved = tmp_path / "ranges.jsonl"
    saved.write_bytes(b"\xef\xbb\xbf" + plan.replace(b"\n", b" \r\n\r\n\xef\xbb\xbf"))
    assert_same_rows(json_rows(laketail("scan", saved, "--format", "json").stdout), orders.rows)


def test_scan_keeps_the_meaning_of_a_count_and_a_limit(cluster, orders):
    def scan(sql):
        plan = laketail("plan", cluster.uri, sql.format(orders.name)).stdout
        return json_rows(laketail("scan", "--format", "json", stdin=plan).stdout)

    assert scan("SELECT count(*) FROM {}") == [(len(orders.rows),)]
    assert len(scan("SELECT id FROM {} LIMIT 3")) == 3
    assert scan("SELECT id FROM {} LIMIT 0") == []


def test_options_reach_the_planner(cluster, orders):
    sql = f"SELECT * FROM {orders.name}"
    assert (
        b"LAKE"
        not in laketail("plan", cluster.uri, sql, "--option", "fluss.union_read.mode = Disabled").stdout
    )
    assert b"`mode`" in laketail("plan", cluster.uri, sql, "--option", "mode=auto", status=2).stderr


def test_a_failure_leaves_an_existing_output_file_alone(cluster, orders, query, tmp_path):
    file = tmp_path / "out.parquet"
    query("SELECT * FROM {}", "--output", file)
    assert b"no ranges" in laketail("scan", "--output", file, status=2).stderr
    plan = laketail("plan", cluster.uri, f"SELECT id FROM {orders.name}").stdout
    run = laketail("scan", "--output", file, "--threads", 1, stdin=plan + b"{}\n", status=2)
    assert b"fluss.range_type" in run.stderr
    assert list(tmp_path.iterdir()) == [file]
    assert_same_rows(rows_of(pq.read_table(file)), orders.rows)


def test_bad_input_to_scan_is_named(cluster, orders):
    plans = [
        laketail("plan", cluster.uri, f"SELECT {name} FROM {orders.name}").stdout for name in ("id", "item")
    ]
    for stdin, named in (
        (b"{}\n{oops", b"line 2"),
        (b"[]", b"range 1"),
        (b"".join(plans), b"different columns"),
    ):
        assert named in laketail("scan", stdin=stdin, status=2).stderr


@pytest.mark.parametrize("format_", ["table", "csv", "json", "arrow", "parquet"])
def test_a_closed_pipe_is_a_quiet_end_and_a_full_disk_is_not(cluster, format_):
    table = cluster.create(ID_VALUE, lake=False)
    table.put((1, 1))
    command = [PROGRAM, "query", cluster.uri, f"SELECT * FROM {table.name}", "--format", format_]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    with open("/dev/full", "wb") as full:
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert run.returncode == 1 and b"No space left" in run.stderr


def test_explain_says_what_is_read_and_why(cluster, orders):
    def explain(*options):
        flags = [f"--option={option}" for option in options]
        lines = (
            laketail("explain", cluster.uri, f"SELECT * FROM {orders.name}", *flags)
            .stdout.decode()
            .splitlines()
        )
        return dict(line.split(": ", 1) for line in lines if not line.startswith(" ")), lines[-1]

    facts, last = explain()
    assert facts.items() >= {"unionRead": "yes", "suppressedLakeSplits": "3", "pkTailRanges": "3"}.items()
    assert last.startswith(f"  PK_TAIL range of {orders.name}, bucket 2, offsets ")
    facts, _ = explain("fluss.union_read.max_tail_rows=1")
    assert facts.items() >= {"unionRead": "no", "degraded": "tail-too-large", "pkRanges": "3"}.items()
    facts, _ = explain("fluss_union_read_mode=disabled")
    assert facts.items() >= {"mode": "disabled (session)", "reason": "union read is disabled"}.items()
