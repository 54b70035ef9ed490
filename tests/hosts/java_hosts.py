"""Builds and starts JVMs that use the built jars."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from cluster.child import Child
from cluster.jvm import CLIENT_JARS
from cluster.jvm import SOURCES as CLUSTER_SOURCES

from . import JARS, ROOT

SOURCES = Path(__file__).resolve().with_name("java")
API_JAR = JARS / "laketail.jar"
PLUGIN = JARS / "fluss"


class JavaHosts:
    """The Java programs in `folders`, with the stand-ins for Doris's classes and for a BE's native side."""

    def __init__(self, home: Path, folders: Sequence[Path]) -> None:
        if not API_JAR.exists():
            raise FileNotFoundError(f"there is no {API_JAR}; run `make jars`")
        self._home, self._started = home, 0
        folders = [*folders, SOURCES / "doris", CLUSTER_SOURCES / "common", ROOT / "ffi/java/stand-ins"]
        files = [file for folder in folders for file in folder.rglob("*.java")]
        lint = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none"]
        subprocess.run(["javac", *lint, "-cp", self._class_path(API_JAR), "-d", home, *files], check=True)
        headers = Path(shutil.which("javac") or "").resolve().parents[1] / "include"
        flags = ["-shared", "-fPIC", "-O1", "-Wall", "-Werror", "-I", str(headers), "-I", f"{headers}/linux"]
        subprocess.run(["cc", *flags, SOURCES / "doris/backend.c", "-o", home / "libbackend.so"], check=True)

    def _class_path(self, api: Path | None) -> str:
        """Fluss's client is there for the JSON library inside it."""
        arrow = [api, JARS / "lib" / "*"] if api else []
        return ":".join(map(str, [self._home, *arrow, *CLIENT_JARS.glob("fluss-client-*.jar")]))

    def start(
        self, main: str, options: Sequence[str], *, api: Path | None = API_JAR, prefix: Sequence[str] = ()
    ) -> tuple[Child, Path]:
        """The JVM, and the file with all that it prints."""
        self._started += 1
        log = self._home / f"{main}-{self._started}.log"
        always = [
            "--add-opens=java.base/java.nio=ALL-UNNAMED",
            "-XX:+DisplayVMOutputToStderr",
            f"-XX:ErrorFile={log}",
            "-Dslf4j.internal.verbosity=ERROR",
            f"-Djava.library.path={self._home}",
        ]
        return Child([*prefix, "java", *always, *options, "-cp", self._class_path(api), main], log), log
