"""How the rows were drawn: what their weights count, and which of them are related.

Every error and test rests on *units*, the parts of the data that are independent of each other. A
unit is a group if there are groups; otherwise it is a row with a survey weight, or one of the
voters whom a count stands for.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtrit

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice
from permlearn.exceptions import InputError
from permlearn.rankings._frames import to_pandas
from permlearn.rankings._weights import effective_size

WEIGHT_KINDS = ("count", "survey")


@dataclass(frozen=True, eq=False)
class Sampling:
    """The weights and the relations of some rows."""

    weights: Array  #: counts, or survey weights that add up to their effective size
    weight_kind: str = "count"
    #: A column of group numbers for each way in which rows are related, the fewest groups first.
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: slice | Array) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, weights=self.weights[rows], groups=groups)

    @property
    def counts_voters(self) -> bool:
        """Whether each weight stands for that many voters who are independent of all others."""
        return self.weight_kind == "count" and self.groups is None

    @property
    def n_units(self) -> float:
        """How many units of equal size the rows are worth (Kish)."""
        if self.groups is not None:
            return min(_count_groups(column, self.weights) for column in self.groups.T)
        return float(self.weights.sum()) if self.counts_voters else effective_size(self.weights)

    @property
    def held_out_groups(self) -> Array | None:
        """The column with the fewest groups, which holds out the most."""
        return None if self.groups is None else self.groups[:, 0]

    def related_by(self, labels: Array) -> Self:
        """The same rows, with one more column of group numbers."""
        columns = [labels] if self.groups is None else [*self.groups.T, labels]
        return replace(self, groups=_stack_groups(columns, self.weights))

    def apart_from(self, labels: Array) -> Self:
        """The same rows, without any column of groups that divides them just as these labels do."""
        if self.groups is None:
            return self
        used = (self.weights > 0) & (labels >= 0)
        n_labels = len(np.unique(labels[used]))
        pairs = self.groups[used] * (labels.max() + 1) + labels[used, None]
        is_finer = np.array([len(np.unique(column)) > n_labels for column in pairs.T])
        if is_finer.all():
            return self
        return replace(self, groups=self.groups[:, is_finer] if is_finer.any() else None)

    def over_units(self, squares: Callable[[sparse.csr_array], Array]) -> Array:
        """The variance of a sum over the rows, whose terms are weighted and have mean 0.

        ``squares`` is given the matrix that adds the rows' terms up into those of units. It returns
        the sum of their squares, or of their outer products. Each further column of groups adds
        what it shows beyond the first (Cameron, Gelbach and Miller 2011), unless that is negative.
        """
        if self.groups is None:
            voters = np.where(self.weights > 0, self.weights, 1) if self.counts_voters else 1
            return squares(sparse.diags_array(np.ones(len(self)) / np.sqrt(voters), format="csr"))
        first, *others = self.groups.T
        total = squares(group_sums(first))
        for column in others:
            both = pd.factorize(first * (column.max() + 1) + column)[0]
            total = total + _positive_part(squares(group_sums(column)) - squares(group_sums(both)))
        return total

    def sum_blocks(
        self, units: sparse.csr_array, blocks: Iterable[tuple[slice, Any]]
    ) -> Iterator[Any]:
        """``units @ terms`` in blocks, from the terms of consecutive runs of rows."""
        if self.groups is None:
            scales = units.diagonal()
            for rows, terms in blocks:
                is_plain = (scales[rows] == 1).all()
                yield terms if is_plain else sparse.diags_array(scales[rows]) @ terms
            return
        by_row = units.tocsc()
        owners = []
        sums = []
        for rows, terms in blocks:
            present, local = np.unique(by_row[:, rows].indices, return_inverse=True)
            owners.append(present)
            sums.append(group_sums(local) @ terms)
        is_sparse = any(map(sparse.issparse, sums))
        stacked = sparse.vstack([*map(sparse.csr_array, sums)]) if is_sparse else np.vstack(sums)
        yield group_sums(np.concatenate(owners)) @ stacked

    def variances(self, terms: Any) -> Array:
        """The variance of each column's sum; see `over_units`. The terms may be sparse."""
        return self.over_units(lambda units: ((units @ terms) ** 2).sum(axis=0))

    def covariance_in_blocks(self, blocks: Callable[[], Iterable[tuple[slice, Any]]]) -> Array:
        """The covariance of the columns' sums, from terms that come a run of rows at a time."""
        return self.over_units(
            lambda units: sum(map(gram_matrix, self.sum_blocks(units, blocks())), np.zeros(()))
        )

    def design_effect(self, values: Any) -> float:
        """How many times as much the columns' means vary because rows are related; at least 1."""
        if self.groups is None:
            return 1.0
        terms = self.weights[:, None] * (values - np.average(values, axis=0, weights=self.weights))
        unrelated = replace(self, groups=None).variances(terms).sum()
        related = self.variances(terms).sum() * self.n_units / max(self.n_units - 1, 1e-9)
        return max(related / unrelated, 1.0) if unrelated else 1.0

    def resample(self, rng: np.random.Generator) -> Array:
        """The weights of a bootstrap sample of the units. Each column of groups is drawn anew."""
        if self.counts_voters:
            total = self.weights.sum()
            return rng.multinomial(int(total), self.weights / total).astype(np.float64)
        drawn = self.weights.copy()
        for column in [np.arange(len(self))] if self.groups is None else self.groups.T:
            is_present = np.bincount(column, self.weights) > 0
            drawn *= rng.multinomial(is_present.sum(), is_present / is_present.sum())[column]
        return drawn if drawn.any() else self.resample(rng)

    def require_whole_counts(self) -> None:
        """Before voters are drawn or shuffled, since half a voter cannot be."""
        if self.weight_kind != "count":
            return
        if (fractional := self.weights % 1 > 0).any():
            raise InputError(
                f"A weight of {self.weights[fractional][0]:g} is not a count of voters.",
                "For survey weights, pass " + option("weight_kind", "survey") + ".",
            )
        if self.weights.sum() > 2**53:
            raise InputError("The weights count more voters than can be drawn.", "Divide them.")


def find_weight_kind(weights: Array, weight_kind: str | None) -> str:
    """The stated kind. Without one, whole weights are counts and any others are survey weights."""
    if weight_kind is not None:
        return check_choice("weight_kind", weight_kind, WEIGHT_KINDS)
    return "count" if (weights == np.floor(weights)).all() else "survey"


def to_effective(weights: Array) -> Array:
    """Survey weights, scaled to add up to their effective size, so that their unit is forgotten."""
    shares = weights / weights.max()
    return shares * (shares.sum() / (shares @ shares))


def number_groups(groups: Any, weights: Array) -> Array | None:
    """From labels, or several columns of them, to the ``groups`` of a `Sampling`."""
    if groups is None or groups is False:
        return None
    name = option("groups", text="groups")
    groups = to_pandas(groups)
    labels: Array = np.ma.filled(np.ma.asarray(groups, dtype=object), np.nan)
    if labels.ndim not in (1, 2) or len(labels) != len(weights):
        raise InputError(
            name + f" has shape {labels.shape}; give one label for each of the {len(weights)} rows."
        )
    columns = []
    for column in labels.reshape(len(weights), -1).T:
        codes = pd.factorize(column, sort=True)[0]  # Sorted, so that the rows' order is immaterial.
        if (unlabelled := (codes < 0) & (weights > 0)).any():
            fault = f" has no label in row {unlabelled.argmax()}. Give that row a label of its own."
            raise InputError(name + fault)
        columns.append(codes.clip(0))
    return _stack_groups(columns, weights)


def group_sums(codes: Array) -> sparse.csr_array:
    """The matrix that adds up the rows of each group."""
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


def gram_matrix(terms: Any) -> Array:
    """``terms.T @ terms`` as an array, by whichever form of the terms multiplies faster."""
    if sparse.issparse(terms) and 8 * terms.nnz <= terms.shape[0] * terms.shape[1]:
        return (terms.T @ terms).toarray()
    dense = terms.toarray() if sparse.issparse(terms) else terms
    return dense.T @ dense


def t_quantile(freedom: Any, tail: float) -> Any:
    """What Student's t exceeds with the chance ``tail``."""
    distinct, which = np.unique(np.clip(freedom, 1, 1e9).round(1), return_inverse=True)
    return -stdtrit(distinct, tail)[which].reshape(np.shape(freedom))


def _stack_groups(columns: list[Array], weights: Array) -> Array | None:
    """One group is no grouping, so such a column is left out."""
    columns = [column for column in columns if np.ptp(column[weights > 0]) > 0]
    columns.sort(key=lambda column: _count_groups(column, weights))
    return np.column_stack(columns).astype(np.int64) if columns else None


def _count_groups(codes: Array, weights: Array) -> float:
    return effective_size(np.bincount(codes, weights))


def _positive_part(excess: Array) -> Array:
    if excess.ndim < 2:
        return np.maximum(excess, 0)
    spectrum, vectors = np.linalg.eigh(excess)
    return (vectors * spectrum.clip(0)[..., None, :]) @ vectors.mT
