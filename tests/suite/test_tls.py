"""HTTPS trusts the host's certificate store alone. S3 and the REST catalog have a TLS library each."""

import json
import os
import shutil
import subprocess

import pytest

from hosts import PROGRAM
from servers.minio import minio
from servers.rest_catalog import rest_catalog, rest_options
from servers.tls import make_certificates, tls_front
from support import assert_same_rows
from test_s3 import WAREHOUSE, be_properties, uploaded


@pytest.fixture(scope="module", params=["s3", "rest"])
def served(request, cluster, orders):
    """A plain server's URL, and what makes options for reading `orders` through some URL."""
    if request.param == "rest":
        with rest_catalog(cluster.lake_folder(orders)) as url:
            yield url, rest_options
    else:
        with minio() as s3:
            uploaded(s3, cluster, orders)
            yield s3.endpoint, lambda url: {**WAREHOUSE, **be_properties(s3), "AWS_ENDPOINT": url}


@pytest.fixture
def query(cluster, orders, tmp_path):
    """Runs where the host's store holds only the certificate `trusted`, or nothing."""

    def run(options, trusted):
        store = tmp_path / "store"
        store.mkdir(exist_ok=True)
        if trusted:
            shutil.copy(trusted, store / "ca-certificates.crt")
        (tmp_path / "laketail.toml").write_text('stall_timeout = "3s"')
        environment = {"PATH": os.environ["PATH"], "LAKETAIL_CONFIG": tmp_path / "laketail.toml"}
        environment["AWS_EC2_METADATA_DISABLED"] = "true"
        script = 'mount --bind "$0" /etc/ssl/certs && exec "$@"'
        flags = ["--format=json", *(f"--option={key}={value}" for key, value in options.items())]
        command = [PROGRAM, "query", cluster.uri, f"SELECT * FROM {orders.name}", *flags]
        isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, store, *command]
        done = subprocess.run(isolated, env=environment, capture_output=True, text=True)
        return [tuple(json.loads(line).values()) for line in done.stdout.splitlines()], done.stderr

    return run


def test_only_an_authority_in_the_hosts_store_is_trusted(served, query, orders, tmp_path):
    (plain, options), other = served, tmp_path / "other"
    other.mkdir()
    authority, stranger = make_certificates(tmp_path), make_certificates(other)
    with tls_front(plain, tmp_path) as url:
        rows, said = query(options(url), authority)
        assert said == ""
        assert_same_rows(rows, orders.rows)
        rows, said = query(options(url), stranger)
        assert rows == [] and "certificate" in said


def test_a_host_without_certificates_reads_or_is_told_to_install_them(served, query, orders):
    plain, options = served
    rows, said = query(options(plain), None)
    if "AWS_ENDPOINT" in options(plain):
        assert rows == [] and "ca-certificates" in said and "panicked" not in said
    else:
        assert_same_rows(rows, orders.rows)
