"""Programs that use laketail as its users do: through the built library and command line."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
#: An unpacked tarball, from the checkout or absolute, to be used in place of what `make` builds.
PACKAGE = ROOT / folder if (folder := os.environ.get("LAKETAIL_PACKAGE")) else None
LIBRARY = (PACKAGE / "lib" if PACKAGE else ROOT / "target/release") / "liblaketail.so"
PROGRAM = (PACKAGE / "bin" if PACKAGE else ROOT / "target/release") / "laketail"
JARS = (PACKAGE or ROOT / "target") / "java"
