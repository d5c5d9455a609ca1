"""Check the docstring of every public function, class, method and property with numpydoc.

Usage: python lint/docstrings.py [PACKAGE ...]
"""

import dataclasses
import inspect
import sys
from importlib import import_module

from numpydoc.docscrape import get_doc_object
from numpydoc.validate import validate

import permlearn

# A docstring and a summary; known sections in order; every parameter, with a type and a
# description; and what is returned or yielded.
CHECKS = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR03", "PR04", "PR07", "PR10"}
CHECKS |= {"RT01", "RT03", "YD01"}


def public_objects(package):
    module = import_module(f"permlearn.{package}")
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Warning)):
            yield f"{module.__name__}.{name}", value
            ours = [b for b in getattr(value, "__mro__", ()) if "permlearn" in b.__module__]
            for member in sorted({member for base in ours for member in vars(base)}):
                found = getattr(value, member, None)
                is_code = callable(found) or isinstance(found, property)
                is_public = member == "__call__" or not member.startswith("_")
                if is_code and is_public and not member.endswith("_request"):
                    yield f"{module.__name__}.{name}.{member}", found


def faults(path, value):
    skipped = {"RT01"} if isinstance(value, property) else set()
    if inspect.isclass(value):
        attributes = {entry.name for entry in get_doc_object(value)["Attributes"] if entry.desc}
        if dataclasses.is_dataclass(value):  # A result, which users read and never build.
            skipped, wanted = {"PR01"}, [field.name for field in dataclasses.fields(value)]
            missing = [name for name in wanted if name[0] != "_" and name not in attributes]
            yield from (f"Attributes does not describe {name}" for name in missing)
        elif hasattr(value, "fit") and not attributes:
            yield "No Attributes section"
    errors = validate(path)["errors"]
    yield from (message for code, message in errors if code in CHECKS - skipped)


if __name__ == "__main__":
    found = [
        f"{path}: {fault}"
        for package in sys.argv[1:] or permlearn._EXPORTS
        for path, value in public_objects(package)
        for fault in faults(path, value)
    ]
    sys.exit("\n".join(found) or None)
