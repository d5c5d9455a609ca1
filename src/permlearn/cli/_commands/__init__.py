"""A file for each command. Importing one registers it, in the order that ``--help`` shows.

To keep ``--help`` instant, these files import NumPy and pandas only inside functions, and reach the
library through ``permlearn``'s attributes, which load on first use.
"""

from permlearn.cli._app import app

# isort: off
from permlearn.cli._commands import demo, inspect, evaluate, fit, predict, explain
from permlearn.cli._commands import consensus, leaderboard, forecast, next, compare
from permlearn.cli._commands import analyze, report, convert
