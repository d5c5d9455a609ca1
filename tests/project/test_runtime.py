import math
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import permlearn
from permlearn._runtime import limits
from permlearn._runtime.files import atomic_write
from permlearn._runtime.messages import message_of, option

CALLER = """
from permlearn._runtime.compile import jit
from permlearn.callee import inner

@jit
def outer():
    return inner()
"""
CALLEE = "from permlearn._runtime.compile import jit\n@jit\ndef inner():\n    return {}\n"
# The index is written, and then the code does not fit.
FULL_DISK = """
import os
replace = os.replace
def refuse_code(source, target):
    if target.endswith(".nbc"):
        raise OSError(28, "No space left on device")
    replace(source, target)
os.replace = refuse_code
"""


@pytest.fixture
def run(tmp_path):
    """Run a loop that returns some value in a new process: its result, and its cache hits."""
    package, source = tmp_path / "permlearn", Path(permlearn.__file__).parent
    shutil.copytree(source / "_runtime", package / "_runtime")
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)

    def run(value, prelude=""):
        (package / "callee.py").write_text(CALLEE.format(value))
        code = (
            "from permlearn.caller import outer as f; print(f(), len(f.compiled.stats.cache_hits))"
        )
        env = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        output = subprocess.check_output([sys.executable, "-B", "-c", prelude + code], env=env)
        return tuple(map(int, output.split()))

    return run


@pytest.mark.slow
def test_compiled_code_is_reused_until_any_file_changes(run):
    assert [run(1), run(1), run(2)] == [(1, 0), (1, 1), (2, 0)]


@pytest.mark.slow
def test_a_damaged_cache_is_compiled_afresh_and_mended(run, tmp_path):
    def blank_the_machine_code(content):
        return content[:1000] + bytes(400) + content[1400:]

    run(1)
    for pattern, damage in [
        ("*.nbi", lambda content: b""),
        ("*.nbc", lambda content: content[:100]),
        ("*.nbc", blank_the_machine_code),
    ]:
        for file in (tmp_path / "cache").rglob(pattern):
            file.write_bytes(damage(file.read_bytes()))
        assert [run(1), run(1)] == [(1, 0), (1, 1)]


@pytest.mark.slow
def test_a_full_disk_neither_stops_a_loop_nor_revives_its_old_code(run):
    assert [run(1), run(2, FULL_DISK), run(2)] == [(1, 0), (2, 0), (2, 0)]


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": "3000"}, 3000),
        ("0::/", {"memory.max": "max"}, math.inf),
        ("0::/job/step", {"job/memory.max": "2000", "job/step/memory.max": "max"}, 2000),
        ("5:cpu:/a\n4:memory:/docker/hidden", {"memory/memory.limit_in_bytes": "1000"}, 1000),
    ],
)
def test_a_containers_limit_is_found(tmp_path, membership, files, expected):
    assert limits._container_memory.__wrapped__(tmp_path) == math.inf
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **texts}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert limits._container_memory.__wrapped__(tmp_path) == expected


@pytest.mark.parametrize("platform", [sys.platform, "win32"])
def test_the_limit_is_the_machines_memory_or_what_a_container_has_left(monkeypatch, platform):
    in_use = psutil.Process().memory_info().rss
    monkeypatch.delenv("PERMLEARN_MAX_GIB", raising=False)
    monkeypatch.setattr(limits, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(limits, "_machine_memory", lambda: 20 * limits.GIB)
    monkeypatch.setattr(limits, "_container_memory", lambda: math.inf)
    assert limits.memory_limit() == 20 * limits.GIB
    monkeypatch.setattr(limits, "_container_memory", lambda: in_use + limits.GIB)
    assert limits.memory_limit() == pytest.approx(limits.GIB, rel=0.05)


def test_an_unwritable_folder_is_reported_under_the_name_that_was_asked_for(tmp_path, monkeypatch):
    def refuse(path, mode):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(Path, "open", refuse)  # Permissions do not stop root.
    with pytest.raises(PermissionError) as caught, atomic_write(tmp_path / "out.csv"):
        pass
    assert str(caught.value) == f"[Errno 13] Permission denied: {str(tmp_path / 'out.csv')!r}"


def test_a_message_keeps_its_options_through_wrapping_and_pickling():
    error = ValueError("No column 'sort by=name'. Give " + option("by", "age") + ".")
    message = "a.csv: " + message_of(pickle.loads(pickle.dumps(error)))
    assert message == "a.csv: No column 'sort by=name'. Give by='age'."
    spelt = message.spell(lambda named: f"--{named.name} {named.value}")
    assert spelt == "a.csv: No column 'sort by=name'. Give --by age."
