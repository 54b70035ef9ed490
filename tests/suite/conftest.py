import pytest

from cluster import Cluster
from cluster.proxy import Proxy
from cluster.shop import create_shop
from faulty import Faulty
from hosts.c_abi import Host
from support import SMALL_FILES

JAAS = 'org.apache.fluss.security.auth.sasl.plain.PlainLoginModule required user_ann="hunter2" user_bob="b";'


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


@pytest.fixture(scope="session")
def shop(cluster):
    return create_shop(cluster)


@pytest.fixture
def faulty(tmp_path):
    return Faulty(tmp_path)


@pytest.fixture(scope="session")
def fragile():
    """A cluster of its own, with three tablet servers, small files and a listener that needs a login."""
    settings = {
        **SMALL_FILES,
        "bind.listeners": "FLUSS://127.0.0.1:0,CLIENT://127.0.0.1:0",
        "security.protocol.map": "FLUSS:PLAINTEXT,CLIENT:SASL",
        "security.sasl.enabled.mechanisms": "PLAIN",
        "security.sasl.plain.jaas.config": JAAS,
        "authorizer.enabled": "true",
    }
    with Cluster(tablets=3, settings=settings) as started:
        yield started


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster.address) as started:
        yield started
