"""The public names and signatures are a promise: add to public-api.txt, and never take away.

Run this file to print the present ones.
"""

import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

from typer.main import get_command

import permlearn
from permlearn.cli._commands import app


def signature(function):
    full = inspect.signature(function)
    parameters = [
        p.replace(annotation=p.empty) for name, p in full.parameters.items() if name != "self"
    ]
    return str(inspect.Signature(parameters))


def describe(name, value):
    if not (inspect.isclass(value) or inspect.isfunction(value)) or name.endswith("Warning"):
        yield name
    elif dataclasses.is_dataclass(value):
        members = {*(field.name for field in dataclasses.fields(value)), *vars(value)}
        yield f"{name}: {', '.join(sorted(m for m in members if not m.startswith('_')))}"
    else:
        yield name + (
            signature(value) if getattr(value, "__init__", None) is not object.__init__ else "()"
        )
        ours = [
            base
            for base in getattr(value, "__mro__", ())
            if base.__module__.startswith("permlearn")
        ]
        for member in sorted({member for base in ours for member in vars(base)}):
            if (member == "__call__" or not member.startswith("_")) and not member.startswith(
                "set_"
            ):
                found = getattr(value, member)
                yield f"{name}.{member}{signature(found) if callable(found) else ''}"


def public_api():
    yield f"permlearn: {', '.join(permlearn.__all__)}"
    for package in permlearn._EXPORTS:
        module = import_module(f"permlearn.{package}")
        for name in module.__all__:
            yield from describe(f"{package}.{name}", getattr(module, name))
    for name, command in get_command(app).commands.items():
        flags = (
            flag for option in command.params for flag in (*option.opts, *option.secondary_opts)
        )
        yield f"permlearn {name} {' '.join(sorted(flag for flag in flags if flag.startswith('-')))}"


def test_the_public_api_is_as_pinned():
    assert list(public_api()) == Path(__file__).with_name("public-api.txt").read_text().splitlines()
    assert all(callable(getattr(permlearn, name)) for name in permlearn.__all__)


if __name__ == "__main__":
    print("\n".join(public_api()))
