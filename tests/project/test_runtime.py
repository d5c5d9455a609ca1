import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import permlearn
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


def test_compiled_code_is_reused_until_any_file_changes(tmp_path):
    package, source = tmp_path / "permlearn", Path(permlearn.__file__).parent
    shutil.copytree(source / "_runtime", package / "_runtime")
    (package / "caller.py").write_text(CALLER)

    def run(value):
        (package / "callee.py").write_text(CALLEE.format(value))
        code = (
            "from permlearn.caller import outer as f; print(f(), len(f.compiled.stats.cache_hits))"
        )
        env = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", "-c", code], env=env).split()

    (package / "__init__.py").touch()
    assert [run(1), run(1), run(2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]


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
