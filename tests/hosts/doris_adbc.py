"""Makes the calls of Doris's `adbc` catalog, in its order, through the real C driver manager.

The FE and each BE are processes of their own, which have ended before the next one starts.
"""

import contextlib
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import adbc_driver_manager as adbc
import pyarrow as pa

from . import LIBRARY, ROOT

MAX_PARTITIONS = 1024
#: What Doris's converters take without an unchecked cast going wrong.
SAFE = (
    pa.types.is_boolean,
    pa.types.is_signed_integer,
    pa.types.is_float32,
    pa.types.is_float64,
    pa.types.is_decimal128,
    pa.types.is_date32,
    pa.types.is_timestamp,
    pa.types.is_string,
    pa.types.is_binary,
    pa.types.is_list,
    pa.types.is_struct,
    pa.types.is_map,
)


@dataclass
class Scan:
    """What the FE hands to the BEs."""

    table_schema: pa.Schema
    sql: str
    #: `None` if the driver has no partitions, or they are disabled.
    descriptors: list[bytes] | None


def _table(handle: Any) -> pa.Table:
    return pa.RecordBatchReader._import_from_c(handle.address).read_all()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _check_field(field: pa.Field) -> None:
    assert any(is_safe(field.type) for is_safe in SAFE), f"{field} has no Doris equivalent"
    for index in range(field.type.num_fields):
        _check_field(field.type.field(index))


def _check_array(array: pa.Array) -> None:
    assert array.offset == 0, array.type
    if pa.types.is_struct(array.type):
        for index in range(array.type.num_fields):
            _check_array(array.field(index))
    elif array.type.num_fields:
        _check_array(array.values)


@dataclass
class Catalog:
    #: `uri`, `username`, `password` and `adbc.*`.
    options: Mapping[str, str]
    environment: Mapping[str, Any] | None = None

    def plan(
        self,
        database: str,
        table: str,
        columns: Sequence[str] | None = None,
        conjuncts: Sequence[str] = (),
        limit: int | None = None,
        *,
        partitioned: bool = True,
    ) -> Scan:
        scan: Scan = self._in_a_process("_frontend", database, table, columns, conjuncts, limit, partitioned)
        return scan

    def read(self, scan: Scan) -> list[pa.Table]:
        """The rows of each range."""
        ranges: Sequence[bytes | None] = scan.descriptors or []
        return [self._in_a_process("_backend", scan, descriptor) for descriptor in ranges or [None]]

    def _in_a_process(self, *call: object) -> Any:
        command = [sys.executable, "-c", "from hosts.doris_adbc import serve; serve()"]
        request = pickle.dumps((Catalog(self.options), *call))
        done = subprocess.run(
            command, input=request, capture_output=True, cwd=ROOT / "tests", env=self.environment, check=False
        )
        if done.returncode:
            raise RuntimeError(done.stderr.decode())
        return pickle.loads(done.stdout)

    @contextlib.contextmanager
    def _database(self) -> Iterator[adbc.AdbcDatabase]:
        with adbc.AdbcDatabase(driver=str(LIBRARY), **self.options) as database:
            yield database

    def _frontend(
        self,
        schema: str,
        table: str,
        columns: Sequence[str] | None,
        conjuncts: Sequence[str],
        limit: int | None,
        partitioned: bool,
    ) -> Scan:
        with self._database() as database:
            with adbc.AdbcConnection(database) as connection, contextlib.suppress(adbc.Error):
                assert connection.get_option("adbc.connection.catalog")
            with adbc.AdbcConnection(database) as connection:
                (driver,), (vendor,) = (
                    _table(connection.get_info([code]))[1].to_pylist() for code in (100, 0)
                )
                assert driver.strip() and "flight" not in driver.lower()
                assert not vendor.lower().startswith("doris")
            with adbc.AdbcConnection(database) as connection:
                catalogs = _table(connection.get_objects(adbc.GetObjectsDepth.DB_SCHEMAS)).to_pylist()
                places = {
                    found["db_schema_name"] or row["catalog_name"]: (
                        row["catalog_name"],
                        found["db_schema_name"],
                    )
                    for row in catalogs
                    for found in row["catalog_db_schemas"]
                }
                catalog, db_schema = (name or None for name in places[schema])
            with adbc.AdbcConnection(database) as connection:
                listing = connection.get_objects(
                    adbc.GetObjectsDepth.TABLES, catalog, db_schema, None, ["table"]
                )
                (row,) = _table(listing).to_pylist()
                (found,) = (
                    s for s in row["catalog_db_schemas"] if (s["db_schema_name"] or None) == db_schema
                )
                kinds = {entry["table_name"]: entry["table_type"] for entry in found["db_schema_tables"]}
                assert kinds[table].upper() in ("TABLE", "BASE TABLE", "")
            with adbc.AdbcConnection(database) as connection:
                handle = connection.get_table_schema(catalog, db_schema, table)
                table_schema = pa.Schema._import_from_c(handle.address)
                for field in table_schema:
                    _check_field(field)

            selected = ", ".join(map(_quoted, table_schema.names if columns is None else columns)) or "1"
            sql = f"SELECT {selected} FROM {_quoted(schema)}.{_quoted(table)}"
            sql += f" WHERE ({') AND ('.join(conjuncts)})" if conjuncts else ""
            sql += f" LIMIT {limit}" if limit else ""
            descriptors = None
            with adbc.AdbcConnection(database) as connection, adbc.AdbcStatement(connection) as statement:
                statement.set_sql_query(sql)
                with contextlib.suppress(adbc.NotSupportedError):
                    descriptors = statement.execute_partitions()[0] if partitioned else None
            assert descriptors is None or (0 < len(descriptors) <= MAX_PARTITIONS and all(descriptors))
            return Scan(table_schema, sql, descriptors)

    def _backend(self, scan: Scan, descriptor: bytes | None) -> pa.Table:
        with self._database() as database, contextlib.ExitStack() as handles:
            connection = handles.enter_context(adbc.AdbcConnection(database))
            if descriptor is None:
                statement = handles.enter_context(adbc.AdbcStatement(connection))
                statement.set_sql_query(scan.sql)
                rows = _table(statement.execute_query()[0])
            else:
                rows = _table(connection.read_partition(descriptor))
        rows.validate(full=True)
        for field, column in zip(rows.schema, rows.columns, strict=True):
            if not scan.sql.startswith("SELECT 1 "):
                declared = scan.table_schema.field(field.name)
                assert field.type == declared.type and (declared.nullable or not column.null_count), field
            for array in column.chunks:
                _check_array(array)
        return rows


def serve() -> None:
    catalog, method, *arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(getattr(catalog, method)(*arguments), sys.stdout.buffer)
