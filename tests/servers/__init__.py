"""Real servers other than Fluss, and real ADBC drivers, for the tests and the benchmark."""

import os
import socket
import sysconfig
from pathlib import Path

# Storage clients get explicit keys. This keeps any that did not from asking a cloud's metadata service.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

PROGRAMS = Path(__file__).resolve().parents[2] / "target" / "servers" / "bin"
SITE_PACKAGES = Path(sysconfig.get_path("platlib")).resolve()
#: Put before a command, this ends it when its parent ends.
WITH_PARENT = ["setpriv", "--pdeathsig", "KILL"]


def driver_path(name: str) -> Path:
    """The driver in the wheel `adbc-driver-NAME`."""
    return SITE_PACKAGES / f"adbc_driver_{name}" / f"libadbc_driver_{name}.so"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
