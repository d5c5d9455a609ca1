"""What the last release offered still works, unless the changelog says what to write instead.

released-api.txt changes only at a release, when it takes the output of running this file.
"""

import ast
import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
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


def parse(lines):
    """Each public thing, such as a name, an argument or a flag, with its place and default."""
    found = {}
    for line in lines:
        if line.startswith("permlearn "):
            _, command, *flags = line.split()
            found |= {f"{command} {flag}": None for flag in flags}
        elif call := re.fullmatch(r"([\w.]+)(\(.*\))", line):
            found[call[1]] = None
            found |= {f"{call[1]}({name}=)": value for name, value in arguments(call[2])}
        else:
            name, _, members = line.partition(": ")
            found[name] = None
            found |= {f"{name}.{member}": None for member in members.split(", ") if member}
    return found


def arguments(text):
    listed = ast.parse(f"def f{text}: ...").body[0].args
    defaults = [None] * (len(listed.args) - len(listed.defaults)) + listed.defaults
    for place, (argument, default) in enumerate(zip(listed.args, defaults, strict=True)):
        yield argument.arg, (place, default and ast.unparse(default))
    for argument, default in zip(listed.kwonlyargs, listed.kw_defaults, strict=True):
        yield argument.arg, (None, default and ast.unparse(default))


def breaks(released, present):
    for key, old in released.items():
        if key not in present:
            yield key
        elif old:
            (old_place, old_default), (place, default) = old, present[key]
            if old_place not in (None, place) or old_default not in (None, default):
                yield key


#: A pattern for each kind of break, and the words by which the changelog tells of it.
DECLARED = {
    r"io\.(save|load)_model.*": "`io.save_model`",
    r"plot\.write_report.*": "`plot.write_report`",
    r".*\(weight_kind=\)": "`weight_kind` now defaults to `None`",
    r".*\(random_state=\)": "`random_state` now defaults to `None`",
    r"models\.PlackettLuce\w*\(ties=\)": '`ties="unrecorded"`',
    r"models\.PlackettLuce(Regression|Tree)\.\w+\(ranks=\)": "`ranks=` is now `y=`",
    r"stats\.compare_groups\(groups=\)": "`compare_groups(ranks, by=",
    r"rank_inputs\.WeightedKendall\w+\(method=\)": "`method` now defaults to",
    r"io\.read_rankings\(unranked=\)": '`unranked="unknown"`',
}


def test_every_break_of_the_released_api_is_in_the_changelog():
    released = parse(Path(__file__).with_name("released-api.txt").read_text().splitlines())
    broken = list(breaks(released, parse(public_api())))
    assert [key for key in broken if not any(re.fullmatch(one, key) for one in DECLARED)] == []
    changelog = " ".join((Path(__file__).parents[2] / "CHANGELOG.md").read_text().split())
    for pattern, words in DECLARED.items():
        assert any(re.fullmatch(pattern, key) for key in broken) and words in changelog, pattern


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("f(a, *, b=1)", "f(a=None, b=1, c=2)", []),
        ("f(a, b=1)", "f(a, c=2, b=1)", ["f(b=)"]),
        ("f(a, b=1)", "f(a, b=2)", ["f(b=)"]),
        ("Result: a, b", "Result: b, c", ["Result.a"]),
        ("permlearn fit --a -o", "permlearn fit --a", ["fit -o"]),
    ],
)
def test_what_counts_as_a_break(old, new, expected):
    assert list(breaks(parse([old]), parse([new]))) == expected


def test_the_top_level_names_load():
    assert all(callable(getattr(permlearn, name)) for name in permlearn.__all__)


if __name__ == "__main__":
    print("\n".join(public_api()))
