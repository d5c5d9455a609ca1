"""The command line: arguments in, tables out. Nothing heavy is imported until a command runs."""

from permlearn._runtime import one_shot
from permlearn.cli._commands import app
from permlearn.cli._messages import show_log

__all__ = ["main"]


def main() -> None:
    """Run ``permlearn``."""
    one_shot.declare()
    show_log()
    app(prog_name="permlearn")
