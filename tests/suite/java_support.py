"""What the tests of the two Java doors share."""

import contextlib
import functools
import re
import tempfile
from pathlib import Path

import pytest

from cluster.child import ChildError
from hosts.java_hosts import SOURCES, JavaHosts


@functools.cache
def _built():
    home = tempfile.TemporaryDirectory(prefix="java-hosts-")
    return home, JavaHosts(Path(home.name), [SOURCES / "api", SOURCES / "plugin"])


@contextlib.contextmanager
def checked_jvm(main, *options, **keywords):
    """A JVM that checks every JNI call. It must print nothing, and so no warning."""
    child, log = _built()[1].start(main, ["-Xcheck:jni", "-XX:TieredStopAtLevel=1", *options], **keywords)
    with contextlib.closing(child):
        yield child
        assert child.process.poll() is None
    assert not (printed := log.read_text()), printed[:4000]


@contextlib.contextmanager
def throws(kind, *named):
    with pytest.raises(ChildError) as caught:
        yield
    said = str(caught.value).splitlines()[0]
    assert f"laketail.LaketailException${kind}: " in said, caught.value
    for text in named:
        assert re.search(text, said), said
