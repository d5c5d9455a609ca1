"""The explanations of an item ranker, whose table has a line for each id and item."""

import logging
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from permlearn._learning.provenance import match_sketch
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.threads import blocks
from permlearn.exceptions import InputError
from permlearn.inspection._lines import LineProbe
from permlearn.inspection._probe import find_name
from permlearn.label_ranking import Sets, observe_sets, predict_utility
from permlearn.metrics import kendall_tau_score
from permlearn.rankings import sample_rows

_N_FOLDS = 5
# The importance is measured on at most about this many lines.
_MOST_SHUFFLED_LINES = 20_000
_MOST_NAMED_ITEMS = 30


class Shuffler:
    """Scores an item ranker on some sets, with one column shuffled or with none."""

    def __init__(
        self, ranker: Any, X: Table, y: Any, sample_weight: Any, groups: Any, rng: Any
    ) -> None:
        self.probe = probe = LineProbe(ranker, X)
        fitted = probe.keys, probe.features
        whole = observe_sets(probe.ranker, X, y, sample_weight, groups, None, fitted)
        self._judges = [(probe.model, whole.observed.weights)]
        if probe.model is not probe.ranker and len(probe.model) > 1:
            signatures = _signatures_at_the_end(probe, whole)
        else:
            signatures = whole.signatures()
        if match_sketch(probe.ranker.training_sketch_, signatures):
            self._judges = _cross_fit(probe, whole, rng)

        most = max(int(_MOST_SHUFFLED_LINES / probe.sizes.mean()), 20)
        tested = whole.observed.weights * np.any([test > 0 for _, test in self._judges], axis=0)
        drawn, shares = sample_rows(tested, most, rng)
        weights = np.bincount(drawn, shares, len(tested))
        self.observed = replace(whole.observed, weights=weights)
        self._sets = whole
        self._drawn = drawn
        self._table, self._copies, self._sources = probe.copy_sets(drawn)

    def score(
        self,
        name: Hashable | None,
        parts: list[Array],
        metric: Callable[..., float] | None,
        rng: np.random.Generator,
    ) -> list[float]:
        """The score under each of several weights of the sets."""
        table = self._table.copy(deep=False)
        if name is not None:
            table[name] = table[name].take(self._shuffle(name, rng)).reset_index(drop=True)
        utilities = np.zeros(len(self.probe.frame))
        for model, test in self._judges:
            is_own = test[self._drawn][self._copies] > 0
            if is_own.any():
                utilities[self._sources[is_own]] = predict_utility(model, table[is_own])
        true, predicted, _ = self._sets.compare(utilities)
        pair = true[self._drawn], predicted[self._drawn]
        measure = metric or kendall_tau_score
        return [measure(*pair, sample_weight=part[self._drawn]) for part in parts]

    def _shuffle(self, name: Hashable, rng: np.random.Generator) -> Array:
        """Names move within their set, a set's features between sets, and others between lines."""
        copies = self._copies
        if name == self.probe.keys.item:
            return np.lexsort((rng.random(len(copies)), copies))
        if self.probe.describes_items(name):
            return rng.permutation(len(copies))
        return rng.permutation(np.flatnonzero(np.diff(copies, prepend=-1)))[copies]


def _signatures_at_the_end(probe: LineProbe, sets: Sets) -> Array:
    """The sets as a pipeline's last step would know them."""
    lines = probe.ranker._read(probe.model[:-1].transform(probe.frame))
    return replace(sets, lines=lines).signatures()


def _cross_fit(probe: LineProbe, sets: Sets, rng: np.random.Generator) -> list[tuple[Any, Array]]:
    """Copies of the model, each with the weights of the sets that it was not fitted to."""
    logging.getLogger("permlearn").info(
        "The ranker was trained on these sets, so each is judged by a copy fitted without it."
    )
    observed = replace(sets.observed, weight_kind="survey")  # So that no set is split.
    if probe.keys.person is not None:  # A person can matter only if they are known.
        observed = replace(observed, groups=None)
    folds = observed.folds(_N_FOLDS, rng)
    return [(sets.fit_copy(probe.model, train), test) for train, test in folds]


class Rivals:
    """Two lines of one set, and the chance that the first is ahead as features are borrowed.

    A question is a table with a column for each feature, which says what set the feature's values
    are taken from: 0 for the set itself, or the number of one of the ``others``, from 1.
    """

    def __init__(
        self, probe: LineProbe, line: int, names: list[Any], others: Array, rng: Any
    ) -> None:
        self.probe = probe
        own = probe.lines.sets[line]
        table, _, self._lines = probe.copy_sets(np.array([own]))
        labels = self._lines if probe.keys.item is None else table[probe.keys.item].tolist()
        texts = [str(label) for label in labels]
        given = [None if n is None else find_name(str(n), texts, "item in that set") for n in names]
        place = int(np.flatnonzero(self._lines == line)[0])
        order = np.argsort(-probe.utilities(table), kind="stable").tolist()
        if len(order) < 2 or (given[0] is not None and given[0] == given[1]):
            raise InputError("An explanation compares two different lines of one id.")
        free = (at for at in dict.fromkeys([place, *order]) if at not in given)
        self.pair = [next(free) if at is None else at for at in given]
        self.lines = self._lines[self.pair]
        self.names = pd.Index(labels, tupleize_cols=False)[self.pair].tolist()

        # Each other set lends its lines in turn, from a random one on.
        places = np.arange(len(table)) + rng.integers(2**31, size=(len(others), 1))
        self._lenders = np.vstack([self._lines, probe.lines_of(others[:, None], places)])

    def chance(self, question: pd.DataFrame, first: int, second: int) -> Array:
        size = len(self._lines)
        own = self.probe.lines.sets[self._lines[0]]
        leads = []
        for rows in blocks(len(question), 2**17 / size):
            part = question.iloc[rows]
            table = self.probe.copy_sets(np.full(len(part), own))[0]
            for name, lenders in part.items():
                table[name] = self._borrow(name, lenders.to_numpy())
            utilities = self.probe.utilities(table).reshape(len(part), size)
            leads.append(utilities[:, first] - utilities[:, second])
        return expit(np.concatenate(leads))

    def values(self) -> list[Any]:
        """Each column's value, or both lines' if they differ."""
        cells = self.probe.frame.iloc[self.lines][self.probe.columns].astype(object)
        pairs = cells.where(cells.notna(), "missing").T.to_numpy()
        return [a if a == b else f"{_brief(a)} against {_brief(b)}" for a, b in pairs]

    def _borrow(self, name: Hashable, lenders: Array) -> Any:
        """In the place of another's name, an item gets a new one, since its set may hold that."""
        column = self.probe.frame[name]
        size = len(self._lines)
        if name != self.probe.keys.item:
            return column.take(self._lenders[lenders].ravel()).reset_index(drop=True)
        names = [column.iloc[self._lines].tolist(), [f"(new item {at})" for at in range(size)]]
        return np.array(names, object)[np.minimum(lenders, 1)].ravel()


def _brief(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def positions_under(
    probe: LineProbe, name: Hashable, grid: pd.Series, drawn: Array, shares: Array
) -> pd.DataFrame:
    """The expected position of the drawn lines under each value of a feature, by item if few."""
    table, copies, sources = probe.copy_sets(probe.lines.sets[drawn])
    is_drawn = sources == drawn[copies]
    is_changed = is_drawn if probe.describes_items(name) else np.ones(len(table), bool)
    items = pd.Series("any item", range(len(drawn)))
    if probe.keys.item is not None and probe.frame[probe.keys.item].nunique() <= _MOST_NAMED_ITEMS:
        items = probe.frame[probe.keys.item].iloc[drawn].reset_index(drop=True)
    elif is_changed.all():
        raise InputError(
            f"{name!r} is the same for all the lines of an id, and they are not a few named items "
            "that it could move.",
            "Choose a feature of the items.",
        )
    choices = pd.concat([table[name], grid], ignore_index=True)
    means = []
    for at in range(len(grid)):
        cells = np.where(is_changed, len(table) + at, np.arange(len(table)))
        table[name] = choices.take(cells).reset_index(drop=True)
        utilities = probe.utilities(table)
        positions = 0.5 + np.bincount(copies, expit(utilities - utilities[is_drawn][copies]))
        means.append(pd.Series(positions * shares).groupby(items, observed=True).sum())
    result = pd.DataFrame(means) / pd.Series(shares).groupby(items, observed=True).sum()
    return result.set_axis(pd.Index(grid, name=name)).rename_axis(columns=None)
