"""How long whole commands take, with and without compiled code in the cache."""

import os
import statistics
import subprocess
import sys
import tempfile

import common
from common import header, row, seconds

UNIT = ["-c", "import pandas, numba"]
COMMANDS = [
    ("consensus", "preflib/burlington_00005-00000001.toi", "--unranked", "unknown"),
    ("consensus", "preflib/irish_00001-00000002.soi", "--unranked", "unknown"),
    ("consensus", "preflib/web_00011-00000001.soc"),
    ("evaluate", "label_ranking/iris.csv", "--folds", "2"),
]


def run(call, cache):
    env = os.environ | {"NUMBA_CACHE_DIR": cache}
    command = [sys.executable, *call]
    before = os.times()
    subprocess.run(command, env=env, check=True, capture_output=True)
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system


def measure(call):
    """Medians. The unit is timed between the runs, since a machine's speed drifts."""
    first, later, units = [], [], []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            for times in (first, later, later):
                times.append(run(call, cache))
                units.append(run(UNIT, cache))
    return map(statistics.median, (first, later, units))


def commands(folder):
    header("Command", "First run", "Later runs", "T")
    for command, file, *options in COMMANDS:
        *times, unit = measure(["-m", "permlearn", command, folder / file, *options])
        cells = (f"{seconds(time)}, {time / unit:.1f} T" for time in times)
        row(f"`{' '.join([command, file.partition('/')[2], *options])}`", *cells, seconds(unit))


if __name__ == "__main__":
    common.run(__doc__, {"commands": commands})
