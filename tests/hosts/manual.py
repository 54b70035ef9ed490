"""The manual's samples, aimed at a test cluster."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from . import PROGRAM, ROOT

URI = "fluss://localhost:9123"


def samples(page: str) -> list[str]:
    return list(map(textwrap.dedent, re.findall(r"```\w+\n(.*?)```", (ROOT / page).read_text(), re.S)))


def sample(start: str, page: str = "README.md", *, uri: str = URI) -> str:
    (found,) = (text for text in samples(page) if text.startswith(start))
    return found.replace(URI, uri)


def run_shell(script: str, cwd: Path, program: Path = PROGRAM, **variables: str | Path) -> str:
    path = f"{program.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, **variables}
    return subprocess.check_output(
        ["bash", "-eo", "pipefail", "-c", script], cwd=cwd, env=environment, text=True
    )


def run_java_sample(jars: Path, uri: str, folder: Path) -> set[str]:
    """The lines that it prints for rows."""
    (folder / "Example.java").write_text(sample("import java", "docs/java.md", uri=uri))
    command = sample("java --add-opens", "docs/java.md")
    return set(run_shell(command, folder, JARS=jars).splitlines()) - {"id\tstatus"}


def run_python_sample(uri: str, folder: Path, program: Path = PROGRAM, **variables: str | Path) -> str:
    (folder / "example.py").write_text(sample("from adbc_driver_manager", uri=uri))
    return run_shell("python example.py", folder, program, **variables)
