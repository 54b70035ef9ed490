import pytest

from cluster import Cluster
from faulty import Faulty
from hosts.c_abi import Host


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as started:
        yield started


@pytest.fixture
def host():
    """A scan that would wait for ever fails here instead."""
    return Host(stall_timeout="20s")


@pytest.fixture(scope="session")
def orders(cluster):
    """Three buckets, two tiering rounds, and a tail that updates, deletes and inserts. Not to be changed."""
    table = cluster.create({"id": "BIGINT", "item": "STRING", "amount": "INT"}, key=["id"], buckets=3)
    table.put(*((n, f"item {n}", n) for n in range(1000)))
    table.tier()
    table.put(*((n, f"item {n}", -n) for n in range(0, 1000, 7)))
    table.tier()
    table.put(*((n, "changed", None) for n in range(900, 1100)))
    table.delete(*((n,) for n in range(0, 1000, 50)))
    return table


@pytest.fixture
def faulty(tmp_path):
    return Faulty(tmp_path)
