import pytest

from cluster import Cluster
from cluster.shop import create_shop


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as started:
        yield started


@pytest.fixture(scope="session")
def shop(cluster):
    return create_shop(cluster)
