"""Doris removes the casts from the conditions that it sends, and filters the rows again itself."""

import datetime as dt

import adbc_driver_manager as adbc
import pandas as pd
import pytest

from hosts.adbc import connect, query

COLUMNS = {
    "s": "STRING",
    "at": "TIMESTAMP(6)",
    "later": "TIMESTAMP(6)",
    "fine": "TIMESTAMP(9)",
    "ltz": "TIMESTAMP_LTZ(6)",
    "d": "DOUBLE",
    "f": "FLOAT",
    "b": "BOOLEAN",
    "money": "DECIMAL(5, 2)",
    "n": "INT",
}
#: No row passes one of these as it stands, but each does under some cast.
DOUBTFUL = [
    """"ltz" > TIMESTAMP '2024-01-31 19:00:00'""",
    """"fine" = TIMESTAMP '2024-01-31 00:00:00'""",
    """"at" = DATE '2024-01-31'""",
    '"at" = "later"',
    '"f" = 0.1',
    '"d" = 1.23',
    '"money" = 1',
    '"s" = 5',
    '"s" IS NULL',
    '("n" > 9) OR ("d" > 9) IS NULL',
]
SURE = ["\"s\" = 'x'", '"money" = 1.54', "\"at\" > TIMESTAMP '2024-01-31 00:00:00'", '"s" IS NOT NULL']


def mode(name):
    return {"laketail.filter_mode": name}


@pytest.fixture(scope="module")
def statement(cluster):
    table, noon = cluster.create(COLUMNS, lake=False), dt.datetime(2024, 1, 31, 12)
    times = (noon, noon.replace(hour=13), pd.Timestamp("2024-01-31 00:00:00.000000001"))
    table.put(*(("x", *times, noon.replace(tzinfo=dt.UTC), 1.234, 0.1, None, "1.54", n) for n in range(4)))
    return f'SELECT "n" FROM "{table.database}"."{table.table}" WHERE ({{}}) AND ("n" > 0) LIMIT 1'


@pytest.mark.parametrize("conjunct", DOUBTFUL)
def test_a_doubtful_conjunct_never_loses_rows(cluster, statement, conjunct):
    with (
        connect(cluster.uri) as unset,
        pytest.raises(adbc.ProgrammingError, match='filter_mode" = "superset"'),
    ):
        query(unset, statement.format(conjunct))
    with connect(cluster.uri, mode("superset")) as superset:
        assert query(superset, statement.format(conjunct)) == [(1,), (2,), (3,)]


@pytest.mark.parametrize("conjunct", SURE)
def test_a_sure_conjunct_is_applied_unless_none_is(cluster, statement, conjunct):
    for options, rows in (({}, [(1,)]), (mode("superset"), [(1,)]), (mode("None"), [(0,), (1,), (2,), (3,)])):
        with connect(cluster.uri, options) as connection:
            assert query(connection, statement.format(conjunct)) == rows


def test_other_callers_keep_exact_filters(cluster, statement):
    with connect(cluster.uri) as unset, connect(cluster.uri, mode("exact")) as exact:
        assert query(unset, statement.format("s IS NULL").replace('"', "")) == []
        assert query(exact, statement.format('"s" IS NULL')) == []
        with pytest.raises(adbc.ProgrammingError, match="Utf8.*the number 5"):
            query(exact, statement.format('"s" = 5'))


def test_a_count_is_exact_and_an_unknown_column_is_an_error_in_every_mode(cluster, statement):
    for name in ("superset", "none"):
        with connect(cluster.uri, mode(name)) as connection:
            assert query(connection, statement.replace('"n"', "count(*)", 1).format('"d" > 1')) == [(3,)]
    with connect(cluster.uri, mode("superset")) as superset, pytest.raises(adbc.Error, match="column `gone`"):
        query(superset, statement.format('"gone" = 5'))


def test_a_time_is_text_only_for_a_caller_that_filters_again(cluster):
    table = cluster.create({"t": "TIME(3)"})
    table.put((dt.time(8, 30),), (dt.time(12),))
    table.tier()
    sql = f"SELECT t FROM {table.name} WHERE t > '9:00:00'"
    with connect(cluster.uri) as typed, connect(cluster.uri, mode("none")) as doris:
        assert query(typed, sql) == [(dt.time(12),)]
        assert query(doris, sql) == [("08:30:00",), ("12:00:00",)]
    with connect(cluster.uri, {"laketail.times_as_text": "true"}) as text:
        assert query(text, sql.replace("9:00:00", "1")) == [("12:00:00",)]
