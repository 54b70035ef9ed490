"""Starts a cluster, tiers a table of orders, changes some, and reads it with the command line."""

import csv
import json
import shlex
import subprocess
from decimal import Decimal

from cluster import Cluster
from hosts import PROGRAM

SQL = "SELECT * FROM shop.orders"
SHOWN_KEYS = ("fluss.range_type", "fluss.union.tail", "fluss.log_start_offset", "fluss.log_stop_offset")


def laketail(*arguments: str) -> str:
    return subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def shown(*arguments: str) -> str:
    print(f"\n$ {shlex.join(['laketail', *arguments])}")
    return laketail(*arguments)


def main() -> None:
    print("Starting a Fluss cluster.", flush=True)
    with Cluster() as cluster:
        columns = {"id": "BIGINT", "item": "STRING", "price": "DECIMAL(8, 2)", "status": "STRING"}
        orders = cluster.create(columns, key=["id"], name="shop.orders")

        print("Writing orders 1 to 5, and tiering them to Paimon.", flush=True)
        items = {"kettle": "24.90", "teapot": "31.00", "mug": "6.50", "tray": "12.00", "strainer": "3.75"}
        orders.put(*((n, item, Decimal(price), "placed") for n, (item, price) in enumerate(items.items(), 1)))
        orders.tier()

        print("In the log alone: order 2 ships, order 4 is deleted, and order 6 arrives.")
        orders.put((2, "teapot", Decimal("31.00"), "shipped"))
        orders.delete((4,))
        orders.put((6, "caddy", Decimal("9.20"), "placed"))

        for range_ in map(json.loads, shown("plan", cluster.uri, SQL).splitlines()):
            print(json.dumps({key: range_[key] for key in SHOWN_KEYS if key in range_})[:-1] + ", ...}")
        print(shown("query", cluster.uri, SQL, "--threads", "1"), end="")

        _header, *rows = csv.reader(laketail("query", cluster.uri, SQL, "--format", "csv").splitlines())
        if sorted(rows) != sorted([str(value) for value in row] for row in orders.rows):
            raise SystemExit("These are not the rows that were written.")
        print("\nThese are the rows that the writes leave. Stopping the cluster.")


if __name__ == "__main__":
    main()
