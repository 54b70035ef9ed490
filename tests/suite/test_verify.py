"""`laketail verify`."""

import subprocess
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hosts import PROGRAM
from support import ID_VALUE
from test_types import COLUMNS, typed_rows


def verify(cluster, table):
    done = subprocess.run([PROGRAM, "verify", cluster.uri, table.name], capture_output=True, text=True)
    return done.returncode, done.stdout.splitlines(), done.stderr


def test_every_type_agrees_while_writers_go_on(cluster):
    table = cluster.create(COLUMNS, key=["id"], buckets=3)
    table.put(*typed_rows(0, 100))
    table.snapshot()
    table.put(*typed_rows(50, 100))
    table.tier()
    table.delete((1,), (2,))
    assert verify(cluster, table) == (0, ["148 rows in 3 buckets agree"], "")
    writer = threading.Thread(target=lambda: [table.put(*typed_rows(n, 3)) for n in range(40)])
    writer.start()
    while writer.is_alive():
        assert verify(cluster, table)[0] == 0


def plant(file, change):
    """Rewrites a lake file with as many rows, so that its manifest still fits."""
    rows = pq.read_table(file)
    pq.write_table(pa.Table.from_pylist([change(row) or row for row in rows.to_pylist()], rows.schema), file)


def test_wrong_rows_planted_in_a_lake_are_named(cluster):
    table = cluster.create({"p": "STRING", **ID_VALUE}, key=["p", "id"], partitioned_by=["p"])
    table.put(*((p, n, n) for p in "ab" for n in range(0, 20_000, 2)))
    table.tier()
    table.put(("b", 6, -6))
    (file,) = cluster.lake_folder(table).glob("p=b/bucket-0/data-*")

    plant(file, lambda row: row.update(v=None) if row["id"] in (6, 5000) else None)
    assert verify(cluster, table) == (
        3,
        ["p=b, id=5000: the values differ"],
        "laketail: the lake and Fluss differ in 1 key\n",
    )
    plant(file, lambda row: row.update(id=5001, _KEY_id=5001) if row["id"] == 5000 else None)
    assert verify(cluster, table)[1] == ["p=b, id=5000: only in Fluss", "p=b, id=5001: only in the lake"]
    plant(file, lambda row: row.update(v=-1))
    status, named, summary = verify(cluster, table)
    assert (status, len(named)) == (3, 100) and "more than 100 keys" in summary


@pytest.mark.parametrize(
    ("key", "named", "expected"),
    [([], "primary key and a lake", 2), (["id"], "no readable lake snapshot", 6)],
)
def test_a_table_with_only_one_way_to_read_it_is_an_error(cluster, key, named, expected):
    status, lines, error = verify(cluster, cluster.create(ID_VALUE, key=key))
    assert (status, lines) == (expected, []) and named in error
