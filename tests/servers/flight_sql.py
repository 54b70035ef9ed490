"""As much of a Flight SQL server as reading needs, on Arrow's own Flight library."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyarrow import flight

#: Doris's FE plans in a process of its own, and so does this: two copies of Go's runtime do not mix.
_PLAN = """
import base64, sys
from adbc_driver_flightsql import dbapi
with dbapi.connect(sys.argv[1], autocommit=True) as connection, connection.cursor() as cursor:
    cursor.adbc_statement.set_sql_query(sys.argv[2])
    for descriptor in cursor.adbc_statement.execute_partitions()[0]:
        print(base64.b64encode(descriptor).decode())
"""


class FlightSql(flight.FlightServerBase):  # type: ignore[misc]
    """A query names one of `results`, and each table of that result is one partition."""

    def __init__(self) -> None:
        super().__init__("grpc://127.0.0.1:0")
        self.uri = f"grpc://127.0.0.1:{self.port}"
        self.results: dict[str, list[pa.Table]] = {}
        #: The result `endless` sends its rows and then nothing, until the client cancels it.
        self.cancelled = threading.Event()

    def descriptors(self, name: str) -> list[str]:
        """As the real driver plans them, in Base64."""
        return subprocess.check_output([sys.executable, "-c", _PLAN, self.uri, name], text=True).split()

    def get_flight_info(self, context: Any, descriptor: flight.FlightDescriptor) -> flight.FlightInfo:
        # The query is the last field of its protobuf message, after its length.
        for name, parts in self.results.items():
            if descriptor.command.endswith(bytes([len(name)]) + name.encode()):
                endpoints = [flight.FlightEndpoint(f"{name}/{n}", []) for n in range(len(parts))]
                return flight.FlightInfo(parts[0].schema, descriptor, endpoints)
        raise NotImplementedError("no such result")

    def do_get(self, context: Any, ticket: flight.Ticket) -> flight.FlightDataStream:
        name, number = ticket.ticket.decode().split("/")
        part = self.results[name][int(number)]
        if name != "endless":
            return flight.RecordBatchStream(part)

        def batches() -> Iterator[pa.RecordBatch]:
            yield from part.to_batches()
            while not context.is_cancelled():
                threading.Event().wait(0.01)
            self.cancelled.set()

        return flight.GeneratorStream(part.schema, batches())
