"""Compiles and starts the cluster's Java programs."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .child import Child

SOURCES = Path(__file__).resolve().parent
JARS = SOURCES.parents[1] / "target" / "jars"
SERVER_JARS = Path(os.environ.get("FLUSS_SERVER_JARS") or JARS / "server")
CLIENT_JARS = JARS / "client"


def start_jvm(main: str, sources: Sequence[Path], jars: Path, home: Path) -> Child:
    """Compiles the folders `sources` against `jars`, whichever release those are, and runs `main`."""
    if not any(jars.glob("*.jar")):
        raise FileNotFoundError(f"no jars in {jars}; run `make cluster-setup`")
    classes = home / f"{main}-classes"
    class_path = f"{classes}:{jars}/*:{JARS}/common/*"
    files = [file for folder in [SOURCES / "common", *sources] for file in folder.glob("*.java")]
    # Fluss's jars name classes and paths that they do not hold, which is no fault of ours.
    lint = ["-Xlint:all,-path,-classfile,-try", "-Werror", "-proc:none"]
    subprocess.run(["javac", *lint, "-cp", class_path, "-d", classes, *files], check=True)
    options = [
        "--add-opens=java.base/java.nio=ALL-UNNAMED",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        # Not the reader's zone, so that a value that depends on either shows.
        "-Duser.timezone=Asia/Shanghai",
        f"-Djava.io.tmpdir={home}",
    ]
    return Child(
        ["env", f"FLUSS_PLUGINS_DIR={jars}/plugins", "java", *options, "-cp", class_path, main],
        home / f"{main}.log",
    )
