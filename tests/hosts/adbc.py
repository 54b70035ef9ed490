"""laketail as Python's DB-API loads it."""

import json
from collections.abc import Mapping
from typing import Any

from adbc_driver_manager import dbapi

from . import LIBRARY
from .c_abi import rows_of


def connect(uri: str, options: Mapping[str, str] | None = None, **standard: str) -> dbapi.Connection:
    """`options` get their `adbc.` here."""
    prefixed = {f"adbc.{name}": value for name, value in (options or {}).items()}
    return dbapi.connect(driver=str(LIBRARY), db_kwargs={"uri": uri, **standard, **prefixed}, autocommit=True)


def query(connection: dbapi.Connection, sql: str) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return rows_of(cursor.fetch_arrow_table())


def descriptors(connection: dbapi.Connection, sql: str) -> list[bytes]:
    with connection.cursor() as cursor:
        return cursor.adbc_execute_partitions(sql)[0]


def read_partition(connection: dbapi.Connection, descriptor: bytes) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.adbc_read_partition(descriptor)
        return rows_of(cursor.fetch_arrow_table())


def counters(connection: dbapi.Connection) -> dict[str, int]:
    totals: dict[str, int] = json.loads(connection.adbc_connection.get_option("adbc.laketail.counters"))
    return totals
