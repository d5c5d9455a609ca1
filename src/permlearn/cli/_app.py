"""The application, and the decorator that makes a function one of its commands."""

import inspect
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from permlearn import __version__
from permlearn.cli._files import writing_printed
from permlearn.cli._messages import reporting

Command = Callable[..., None]

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

_DOCUMENT = inspect.Parameter(
    "output",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the tables as .md or .tex.")
    ],
)


class _Strict(TyperCommand):
    """Refuses a flag that takes one value and is given twice, where Click would keep the last."""

    def parse_args(self, context: Any, args: list[str]) -> list[str]:
        given = self.make_parser(context).parse_args(list(args))[2]
        for flag, count in Counter(given).items():
            is_switch = getattr(flag, "is_flag", False) and not flag.secondary_opts
            if count > 1 and not (flag.multiple or is_switch):
                names = "/".join([flag.opts[0], *flag.secondary_opts])
                context.fail(f"{names} is given {count} times, and takes one value. Keep one.")
        return super().parse_args(context, args)


def command(*examples: str) -> Callable[[Command], Command]:
    """Register a command, whose help is its docstring followed by the examples."""

    def register(function: Command) -> Command:
        epilog = "Examples:\n\n" + "\n\n".join(f"permlearn {example}" for example in examples)
        name, summary = function.__name__, inspect.getdoc(function)
        app.command(name, cls=_Strict, help=summary, epilog=epilog)(_adapt(function))
        return function

    return register


def _adapt(function: Command) -> Command:
    """Show each field of a dataclass parameter as an option, and report errors and warnings.

    A command without an ``output`` of its own gets one, for the tables that it prints.
    """
    own = inspect.signature(function).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}

    def run(context: typer.Context, **options: Any) -> None:
        for name, group in groups.items():
            options[name] = group(**{f.name: options.pop(f.name) for f in fields(group)})
        with reporting(context), ExitStack() as stack:
            if "output" not in own and (output := options.pop("output")):
                inputs = (value for value in options.values() if isinstance(value, Path))
                stack.enter_context(writing_printed(output, options.get("json", False), *inputs))
            function(**options, **({"context": context} if "context" in own else {}))

    shown = {"context": inspect.signature(run).parameters["context"]}
    shown |= {name: parameter for name, parameter in own.items() if name not in groups}
    shown.setdefault("output", _DOCUMENT)
    for group in groups.values():
        shown |= inspect.signature(group).parameters
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in shown.values()]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


@app.callback(epilog="Start with: permlearn demo, or permlearn inspect survey.xlsx")
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Predict rankings, learn from them, and summarise them."""
