"""Long strings come in smaller batches, within the limit, from every source."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from hosts.c_abi import Host, Scanner
from measured import MIB, within
from servers import SITE_PACKAGES, driver_path
from servers.flight_sql import FlightSql
from support import DISABLED, plan_of

LONG, COUNT, SHORT_COUNT = 300_000, 1200, 30_000
#: Paimon looks at a page's size only every hundred rows, unless it is told otherwise.
SMALL_PAGES = {"paimon.parquet.page.size.row.check.min": "10", "paimon.parquet.page.size.row.check.max": "10"}


def total_length(limit, ranges):
    scanner = Scanner(Host(memory_limit=str(limit), driver_dirs=str(SITE_PACKAGES)))
    return sum(pc.sum(pc.binary_length(batch["text"])).as_py() for batch in scanner.batches(ranges))


def table_of_long_strings(cluster, distinct, **keywords):
    """The long ones lie together between many short ones, so that no average tells of them."""
    table = cluster.create({"id": "INT", "text": "STRING"}, **keywords)
    for start, stop, length in (
        (0, SHORT_COUNT, 8),
        (SHORT_COUNT, SHORT_COUNT + COUNT, LONG),
        (50_000, 50_000 + SHORT_COUNT, 8),
    ):
        table.call("long_strings", start=start, stop=stop, length=length, distinct=distinct)
    return table, COUNT * LONG + 2 * SHORT_COUNT * 8


@pytest.mark.parametrize(
    ("properties", "distinct", "key"),
    [
        ({}, 1, []),
        ({}, 1, ["id"]),
        (SMALL_PAGES, COUNT, ["id"]),
        ({**SMALL_PAGES, "paimon.file.compression": "snappy"}, COUNT, []),
        ({"paimon.file.format": "orc"}, 1, []),
        ({"paimon.file.format": "avro"}, 1, []),
    ],
    ids=["dictionary", "merged dictionary", "pages", "snappy pages", "orc", "avro"],
)
def test_a_lake(host, cluster, properties, distinct, key):
    table, length = table_of_long_strings(cluster, distinct, key=key, properties=properties)
    table.tier()
    if key:
        table.put((0, "replaced"))
    assert within(64 * MIB, total_length, plan_of(host, cluster, table).ranges) == length
    first = host.plan(cluster.uri, f"SELECT text FROM {table.name} WHERE id = {SHORT_COUNT} LIMIT 1")
    assert within(64 * MIB, total_length, first.ranges) == LONG


@pytest.mark.parametrize("format_", ["ARROW", "COMPACTED"])
def test_a_log_a_tail_and_a_snapshot(host, cluster, format_):
    table, length = table_of_long_strings(
        cluster, 1, key=["id"], lake=False, properties={"table.log.format": format_}
    )
    (tail,) = plan_of(host, cluster, table, options=DISABLED).ranges
    log = {**tail, "fluss.range_type": "LOG"}
    table.snapshot()
    for range_ in (log, tail, *plan_of(host, cluster, table).ranges):
        assert within(64 * MIB, total_length, [range_]) == length


def test_a_drivers_dictionary():
    with FlightSql() as flight:
        text = pa.DictionaryArray.from_arrays(pa.array([0] * 8200, pa.int32()), ["x" * LONG])
        flight.results["long"] = [pa.table({"text": text})]
        range_ = {"driver_path": str(driver_path("flightsql")), "uri": flight.uri, "query_sql": "long"}
        # The driver's own code and heap are not laketail's to count.
        assert within(128 * MIB, total_length, [range_]) == 8200 * LONG
