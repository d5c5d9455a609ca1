"""From the state that an older format stored to the state that today's classes declare."""

from collections.abc import Callable
from typing import Any

State = dict[str, Any]

FORMAT_VERSION = 2
#: For each older version, and each tag whose state changed in the next: a function that updates
#: the state in place. Its parts are already up to date. A new argument needs no entry, as long as
#: its default keeps the old behaviour.
MIGRATIONS: dict[int, dict[str, Callable[[State], None]]] = {
    1: {},
}


def migrate(tag: str, state: State, version: int) -> None:
    for older in range(version, FORMAT_VERSION):
        if step := MIGRATIONS[older].get(tag):
            step(state)
