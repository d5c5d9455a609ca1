"""Read the features or the weights of a table that may hold no rankings."""

import os
from collections.abc import Sequence

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._detect.roles import find_ids
from permlearn.io._detect.weights import find_weight_kind, find_weights, is_weight
from permlearn.io._layouts.features import read_columns, read_ids, read_weights
from permlearn.io._open import use_table
from permlearn.io._options import Options
from permlearn.io._table.cells import fold
from permlearn.io._table.columns import Table, name_list, without


def read_features(
    path: str | os.PathLike[str], names: Sequence[str], as_text: Sequence[str], options: Options
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features, the named ones among them, and the ids."""

    def extract(table: Table) -> tuple[pd.DataFrame, pd.DataFrame]:
        table.refuse_short_rows()
        wanted = table.find_all(names, "The model")
        for name, column in zip(names, wanted, strict=True):
            column.heading = column.heading._replace(name=name)
            column.is_nominal = name in as_text
            if not column.is_nominal:
                column.cells = pd.Series(table.require_numbers(column, column.numbers))
        unused = [c for c in without(table.columns, *wanted) if is_weight(c) or c.is_nested]
        columns = without(table.columns, *unused)
        ids = find_ids(table, columns, wanted)
        features, _ = read_columns(table, without(columns, *ids))
        return features, read_ids(table, ids)

    return use_table(path, options, extract)


def read_row_weights(path: str | os.PathLike[str], taken: Sequence[str], options: Options) -> Array:
    """The weights, among the columns that are not taken."""

    def extract(table: Table) -> Array:
        column = find_weights(table, options, [c for name in taken for c in table.matches(name)])
        if column is None:
            return np.ones(len(table))
        weights = read_weights(table, column, options)
        find_weight_kind(column, weights, options)  # This asks if the column may be a feature.
        return weights

    return use_table(path, options, extract)


def find_columns(path: str | os.PathLike[str], names: Sequence[str], options: Options) -> list[str]:
    """The file's columns that have one of these names, however they are capitalised."""
    wanted = set(map(fold, names))

    def extract(table: Table) -> list[str]:
        if not (found := [column.name for column in table.columns if fold(column.name) in wanted]):
            raise InputError(
                f"None of the model's {len(names):,} items matched a column. It has "
                f"{listing(names, 4)}, and the file has {name_list(table.columns, 4)}.",
                "Name the columns as in training. If each item is a row, give "
                + option("transpose", True)
                + ".",
            )
        known = set(names)
        exact = {fold(name) for name in found if name in known}
        return list(dict.fromkeys(n for n in found if n in known or fold(n) not in exact))

    return use_table(path, options, extract)
