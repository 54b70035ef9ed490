"""The manual's `shop.orders`."""

from . import Cluster, Table


def create_shop(cluster: Cluster) -> Table:
    """Two tiering rounds, and a tail that updates, deletes and inserts."""
    columns = {"id": "BIGINT", "status": "STRING", "amount": "INT"}
    table = cluster.create(columns, key=["id"], buckets=4, name="shop.orders")
    table.put(*((n, "open", n) for n in range(2000)))
    table.tier()
    table.put(*((n, "paid", n + 1) for n in range(0, 2000, 5)))
    table.tier()
    table.put(*((n, "paid", n) for n in range(0, 2100, 3)))
    table.delete(*((n,) for n in range(0, 2000, 70)))
    return table


def paid_total(shop: Table) -> int:
    return sum(amount for _, status, amount in shop.rows if status == "paid")
