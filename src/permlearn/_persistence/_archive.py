"""Saved models: a versioned zip of one JSON file and ``.npy`` arrays. See docs/saved-models.md."""

import json
import math
import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from permlearn import __version__
from permlearn._persistence._codec import decode, encode
from permlearn._persistence._migrations import FORMAT_VERSION
from permlearn._runtime.arrays import Array
from permlearn._runtime.files import atomic_write
from permlearn._runtime.limits import check_file_size, check_unpacked_size
from permlearn._runtime.messages import option
from permlearn._runtime.state import TAGS, check_state, require
from permlearn.exceptions import InputError

_MANIFEST = "model.json"
_SMALLER = "Fit with " + option("effort", "low") + " or fewer rows, or raise PERMLEARN_MAX_GIB."


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Save a fitted estimator, model, embedding or kernel, without pickle.

    The file opens in every later release and under any version of scikit-learn. A failed write
    leaves the old file whole. A model with third-party parts is refused; use ``joblib`` for it.

    Parameters
    ----------
    model : estimator, embedding or kernel
        One of permlearn's own, fitted if it needs that.
    path : path
        The file to write.

    See Also
    --------
    load_model : Open the file again.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from permlearn.models import PlackettLuce
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "votes.model")
    ...     save_model(PlackettLuce().fit([[1, 2], [1, 2], [2, 1]]), path)
    ...     load_model(path).log_worth_.round(3)
    array([ 0.347, -0.347])
    """
    save_with_context(model, path, {})


def load_model(path: str | os.PathLike[str]) -> Any:
    """Open a file that `save_model` or ``permlearn fit`` wrote. No code from it is run.

    Parameters
    ----------
    path : path
        A file from this release or any earlier one.

    Returns
    -------
    estimator, embedding or kernel
        The model as it was saved. Arguments that were added since have their defaults.

    Raises
    ------
    ValueError
        If the file is cut short, altered so that it does not fit together, too large when
        unpacked, or from a newer format.

    See Also
    --------
    save_model : Write such a file.
    """
    return load_with_context(path)[0]


def save_with_context(model: Any, path: str | os.PathLike[str], context: dict[str, Any]) -> None:
    """``context`` is what the command line needs to read new files as it read the first."""
    if isinstance(model, str | os.PathLike):
        raise InputError("The model comes first: save_model(model, path).")
    arrays: dict[int, Array] = {}
    manifest = {
        "format": "permlearn-model",
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "context": context,
        "model": encode(model, arrays),
    }
    if hasattr(model, "fit"):
        check_is_fitted(model)
    check_file_size(sum(array.nbytes for array in arrays.values()), "The model takes", _SMALLER)
    with (
        atomic_write(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(_MANIFEST, "w") as member:
            member.write(json.dumps(manifest, indent=1).encode())
        for number, array in enumerate(arrays.values()):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def load_with_context(path: str | os.PathLike[str]) -> tuple[Any, dict[str, Any]]:
    name = Path(path).name
    if not Path(path).is_file():
        raise InputError(f"{name}: there is no such file.", "Check the path.")
    with _damaged(name):
        archive = zipfile.ZipFile(path)
    with archive:
        check_unpacked_size(archive, _SMALLER)
        with _damaged(name):
            manifest = json.loads(archive.read(_MANIFEST))
            version = int(manifest["version"])
            context = dict(manifest["context"])
            if manifest["format"] != "permlearn-model" or version < 1:
                raise InputError("it is of another format")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{name} has the newer format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}.",
                "Upgrade permlearn.",
            )
        with _damaged(name):
            model = decode(manifest["model"], cache(partial(_read_array, archive)), version)
            _check_model(model)
    return model, context


def _check_model(model: Any) -> None:
    require(not TAGS.get(type(model), "part.").startswith("part."), "it holds no model")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The checks have the model answer for a made-up row.
        check_state(model)


@contextmanager
def _damaged(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Whatever a damaged file trips over, the remedy is the same.
        raise InputError(
            f"{name} is damaged, cut short or no permlearn model ({error}).",
            "Copy or fit it again.",
        ) from None


def _read_array(archive: zipfile.ZipFile, number: int) -> Array:
    """Compare the declared shape with the member's size before allocating."""
    entry = archive.getinfo(f"arrays/{number}.npy")
    with archive.open(entry) as member:
        np.lib.format.read_magic(member)
        shape, _, kind = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * kind.itemsize != entry.file_size - member.tell():
            raise InputError(f"{entry.filename} does not have the shape that it declares")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
