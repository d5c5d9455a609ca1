"""The command line: arguments in, tables out. Nothing heavy is imported until a command runs."""

from permlearn.cli._commands import app

__all__ = ["main"]


def main() -> None:
    """Run ``permlearn``."""
    app(prog_name="permlearn")
