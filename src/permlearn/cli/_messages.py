"""Errors and warnings as lines on standard error, with the options they carry spelled as flags."""

import logging
import os
import re
import shlex
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer

from permlearn._runtime.messages import Message, Option, message_of
from permlearn.cli._output import say

#: The library's arguments that every command knows by another name.
_RENAMED = {
    "controls": "control",
    "cv": "folds",
    "groups": "group",
    "margins": "margin",
    "n_pairs": "pairs",
    "random_state": "seed",
    "sample_weight": "weights",
}


def _spell(option: Option, flag: Any) -> str:
    """An option as it is typed; in Python's words if the command has no such ``flag``."""
    if flag is None or (option.value is False and not flag.secondary_opts):
        return option.text
    if option.value is None:
        return "/".join([flag.opts[0], *flag.secondary_opts])
    if flag.is_flag:
        return flag.opts[0] if option.value else flag.secondary_opts[0]
    if isinstance(option.value, dict):
        values = [f"{old}={new}" for old, new in option.value.items()]
    else:
        values = list(option.value) if isinstance(option.value, list | tuple) else [option.value]
    return " ".join(f"{flag.opts[0]} {_quote(str(value))}" for value in values)


def _quote(text: str) -> str:
    """In double quotes where they will do, since cmd.exe knows no others."""
    if shlex.quote(text) == text:
        return text
    is_special = re.search(r'["$`\\!]', text) and os.name != "nt"
    return shlex.quote(text) if is_special else '"' + text.replace('"', '""') + '"'


def _unlisted(message: Message) -> Message:
    """Options to be given together lose their commas, so that they can be pasted."""
    parts = list(message.parts)
    for at in range(1, len(parts) - 1):
        ends = parts[at - 1], parts[at + 1]
        if parts[at] == ", " and all(getattr(end, "value", None) is not None for end in ends):
            parts[at] = " "
    return Message(*parts)


def spelling(context: typer.Context, **renamed: str) -> Callable[[Any], str]:
    """A function that words a message, an error or a warning with this command's flags."""
    flags = {flag.name: flag for flag in context.command.params if flag.opts[0].startswith("-")}
    flags |= {name: flags[own] for name, own in (_RENAMED | renamed).items() if own in flags}

    def spell(option: Option) -> str:
        negation = flags.get(f"no_{_RENAMED.get(option.name, option.name)}")
        if option.value is False and negation:
            return negation.opts[0]
        return _spell(option, flags.get(option.name))

    return lambda problem: _unlisted(message_of(problem)).spell(spell)


class _Aside(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), aside=True)


def show_log() -> None:
    """Pass on what the library logs, which is that it has started to compile."""
    logger = logging.getLogger("permlearn")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Aside())


@contextmanager
def reporting(context: typer.Context, **renamed: str) -> Iterator[None]:
    """Give each warning once, and turn bad input into one line and exit status 2.

    ``renamed`` maps the library's arguments to the parameters that fill them within this block.
    """
    spell, seen = spelling(context, **renamed), set()

    def tell(kind: str, problem: Any) -> None:
        if (line := f"{kind}: {spell(problem)}") not in seen:
            seen.add(line)
            say(line, aside=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, *_, **__: tell("Note", message)
        try:
            yield
        except (ValueError, OSError, ImportError, MemoryError) as error:
            tell("Error", error if str(error) else "Out of memory. Use fewer rows or items.")
            raise typer.Exit(2) from None
