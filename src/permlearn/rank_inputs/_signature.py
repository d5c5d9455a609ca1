"""A classifier made of a few rules of the form "this item is ahead of that one"."""

from collections.abc import Iterator
from copy import copy
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array, Seed, make_generator
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_count
from permlearn._runtime.state import Lengths, require, saved_as, within
from permlearn._runtime.threads import map_threads
from permlearn.exceptions import InputError
from permlearn.rank_inputs._classifier import Classifier, each_class
from permlearn.rank_inputs._pair_search import PairSearch, Rules
from permlearn.rankings import Rankings, Sampling, deal_folds

# The sizes that cross-validation compares.
_SIZES = (1, 2, 3, 4, 5, 7, 9, 12, 15, 20, 25)
# One or two pairs can look perfect in one study and fail in the next, so of the sizes that
# cross-validation cannot tell apart, that nearest to this one is taken.
_USUAL_SIZE = 9
_MOST_PAIRS = 500
_N_FOLDS = 5
_N_ROUNDS = 4
_N_RESAMPLES = 40


@saved_as("PairSignatureClassifier")
class PairSignatureClassifier(Classifier):
    """Classify by a few disjoint pairs of items, each a rule that can be read and assayed.

    The pairs are those whose order differs most between the classes, as in k-TSP [1]_, with some
    credit for items whose own ranks differ too. They are sought among the 200 items that differ
    most. Each pair votes with the size of its difference, and several classes take turns to choose
    a pair against the rest. The probabilities are calibrated by cross-validation, in which the
    pairs are chosen afresh. A pair with an unranked item does not vote, and a model of scores
    needs only the items of its pairs to predict.

    Parameters
    ----------
    n_pairs : int or "auto"
        The number of pairs. By default cross-validation compares sizes up to 25. Of those whose
        log loss is within a standard error of the best, the nearest to nine is taken.
    input : {"ranks", "scores"}
        With ``"scores"``, X holds measured values, and each row is ranked with its highest first.
        The model then keeps its training rows' ranks and targets, so that it can take data with
        other columns: extra ones are ignored, and it refits itself if some are missing.
    class_weight : "balanced" or dict, optional
        A factor for the weight of each class. With ``"balanced"`` all classes weigh the same, and
        the probabilities are those for equally common classes.
    random_state : int or generator, optional
        Draws the folds and the resamples.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    pairs_ : DataFrame
        A row for each rule, in the order of choice: ``first`` being ahead of ``second``, or higher
        in score, speaks for ``class``. ``rate_<class>`` is how often that holds in each class's
        training rows, with a tie as half. ``effect`` is what the rule adds to the log-odds of its
        class. ``frequency`` is the share of 40 bootstrap samples that pick the same pair.
    n_pairs_ : int
        The number of pairs.
    classes_ : ndarray
        The classes, in sorted order.
    item_names_ : ndarray of shape (n,)
        The items seen in `fit`, in the order of their columns.

    See Also
    --------
    RankingClassifier : Uses all pairs, and is usually a little more accurate.
    permlearn.plot.signature : Draws the rules.

    References
    ----------
    .. [1] A. C. Tan, D. Q. Naiman, L. Xu, R. L. Winslow and D. Geman, "Simple decision rules for
           classifying human cancers from gene expression profiles", Bioinformatics, 2005.

    Examples
    --------
    >>> values = pd.DataFrame(np.random.default_rng(0).random((80, 6)), columns=list("abcdef"))
    >>> model = PairSignatureClassifier(input="scores").fit(values, values["e"] > values["b"])
    >>> model.pairs_[["first", "second", "class", "frequency"]]
      first second  class  frequency
    0     e      b   True        1.0
    """

    _state = {
        "pair_items_": "i8 p 2",
        "pair_classes_": "i8 p",
        "mean_signs_": "f8 p c",
        "frequencies_": "f8 p",
        "slope_": float,
    }

    def __init__(
        self,
        n_pairs: int | str = "auto",
        input: str = "ranks",
        class_weight: str | dict | None = None,
        *,
        random_state: Seed = None,
        weight_kind: str | None = None,
    ) -> None:
        self.n_pairs = n_pairs
        self.input = input
        self.class_weight = class_weight
        self.random_state = random_state
        self.weight_kind = weight_kind

    @property
    def n_pairs_(self) -> int:
        """The number of pairs."""
        return len(self.pair_items_)

    @property
    def pairs_(self) -> pd.DataFrame:
        """The rules, as a table."""
        check_is_fitted(self)
        means = self.mean_signs_
        own = means[np.arange(len(means)), self.pair_classes_]
        others = (means.sum(axis=1) - own) / (means.shape[1] - 1)
        rules = {
            "first": self.item_names_[self.pair_items_[:, 0]],
            "second": self.item_names_[self.pair_items_[:, 1]],
            "class": self.classes_[self.pair_classes_],
        }
        for label, signs in zip(self.classes_, means.T, strict=True):
            rules[f"rate_{label}"] = (1 + signs) / 2
        rules["effect"] = 2 * self.slope_ * (own - others)
        rules["frequency"] = self.frequencies_
        return pd.DataFrame(rules)

    @property
    def _rules(self) -> Rules:
        return Rules(self.pair_items_, self.pair_classes_, self.mean_signs_)

    def _learn(self, data: Rows) -> None:
        sizes = self._list_sizes(data.X.n_items)
        rng = make_generator(self.random_state)
        search = PairSearch(data.X, data.weights[:, None] * each_class(data.targets))
        units = Sampling(
            np.ones(len(data)), groups=None if data.groups is None else data.groups[:, None]
        )

        # Cross-validate the whole procedure, to choose a size and to calibrate its votes.
        folds = list(_repeat_folds(units, each_class(data.targets).argmax(axis=1), rng))
        trials = map_threads(lambda fold: search.choose(fold[0], sizes[-1]), folds)
        tested = [np.flatnonzero(test) for _, test in folds]
        terms = np.concatenate(
            [rules.terms(data.X.levels[rows]) for rules, rows in zip(trials, tested, strict=True)]
        )
        sizes.sort(key=lambda size: abs(size - _USUAL_SIZE))
        scores = [as_outputs(terms[:, :size].sum(axis=1)) for size in sizes]
        best, self.slope_, self.intercept_ = self._compare(scores, data, np.concatenate(tested))

        rules = search.choose(units.weights, sizes[best])
        self.pair_items_ = rules.items
        self.pair_classes_ = rules.classes.astype(np.int64)
        self.mean_signs_ = rules.means

        resamples = [units.resample(rng) for _ in range(_N_RESAMPLES)]
        picks = map_threads(lambda factors: search.choose(factors, sizes[best]).items, resamples)
        picked = np.sort(np.concatenate(picks), axis=1)
        counts = [(picked == pair).all(axis=1).sum() for pair in np.sort(rules.items, axis=1)]
        self.frequencies_ = np.array(counts) / _N_RESAMPLES

    def _list_sizes(self, n_items: int) -> list[int]:
        most = min(n_items // 2, _MOST_PAIRS)
        if isinstance(self.n_pairs, str):
            check_choice("n_pairs", self.n_pairs, ("auto",))
            return sorted({min(size, most) for size in _SIZES})
        if check_count("n_pairs", self.n_pairs) > most:
            raise InputError(
                option("n_pairs", self.n_pairs) + f" is too many for {n_items:,} items.",
                f"Pairs share no item, and a signature of these has at most {most}.",
            )
        return [int(self.n_pairs)]

    def _compare(self, scores: list[Array], data: Rows, rows: Array) -> tuple[int, float, Array]:
        """The first of these held-out scores that is about as good as any, and its calibration."""
        held = Rows(rows, data.targets[rows], data.weights[rows])
        lines = [self._calibrate(score, held, 1e-3, _N_ROUNDS) for score in scores]
        units = rows if data.groups is None else data.groups[rows]
        losses = []
        for score, (slope, shift) in zip(scores, lines, strict=True):
            chances = each_class(self._to_means(slope * score + shift)).clip(1e-12)
            own = -(each_class(held.targets) * np.log(chances)).sum(axis=1)
            losses.append(np.bincount(units, held.weights * own))
        excess = np.array(losses) - min(losses, key=np.sum)
        errors = excess.std(axis=1) * excess.shape[1] ** 0.5
        best = int(np.argmax(excess.sum(axis=1) <= errors))
        return best, *lines[best]

    def _outputs(self, table: Rankings) -> Array:
        return self.slope_ * as_outputs(self._rules.scores(table.levels)) + self.intercept_

    def _item_terms(self, table: Rankings) -> Array:
        halves = self.slope_ * as_outputs(self._rules.terms(table.levels)) / 2
        terms = np.zeros((len(table), table.n_items, halves.shape[2]))
        terms[:, self.pair_items_] = halves[:, :, None]
        return terms

    def _pair_effects(self) -> Array:
        """What each output gains when a pair's first item goes ahead: (pairs, outputs)."""
        means = self.mean_signs_ - self.mean_signs_.mean(axis=1, keepdims=True)
        return 2 * self.slope_ * as_outputs(means)

    def _cost_of_row(self) -> int:
        return self.mean_signs_.size

    def _needed_items(self) -> Array:
        return self.pair_items_

    def _refit(self, columns: Array) -> Self:
        """Few items may not make up the pairs that were asked for."""
        if isinstance(self.n_pairs, str) or self.n_pairs <= len(columns) // 2:
            return super()._refit(columns)
        return copy(self).set_params(n_pairs=len(columns) // 2)._refit(columns)

    def _tunes_itself(self) -> bool:
        return False  # The rules alone decide, also for a ranking that was seen in training.

    def _is_directed(self) -> bool:
        return True  # Read backwards, the predictions would be right, but each rule misstated.

    def _takes_gaps(self) -> bool:
        return True

    def _refuse(self, table: Rankings) -> None:
        """It takes any rankings."""

    def _check_state(self, lengths: Lengths) -> None:
        require(within(self.pair_items_, lengths["N"]), "a pair names no item")
        require(within(self.pair_classes_, lengths["c"]), "a pair names no class")


def as_outputs(scores: Array) -> Array:
    """From a score for each class, along the last axis, to one difference if there are two."""
    return np.diff(scores) if scores.shape[-1] == 2 else scores


def _repeat_folds(
    units: Sampling, classes: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    for _ in range(_N_ROUNDS):
        yield from deal_folds(units, _N_FOLDS, rng, classes)
