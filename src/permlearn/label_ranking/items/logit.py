"""The logit: a utility that is linear in the features, and in those of their products that help."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as, within
from permlearn._runtime.threads import map_threads
from permlearn.label_ranking.items.offers import Offers, principal_axes
from permlearn.label_ranking.items.products import (
    Product,
    Ridge,
    add_terms,
    fit_ridges,
    make_ridge,
    tune_ridge,
)
from permlearn.label_ranking.items.task import SetTask
from permlearn.label_ranking.learners.base import Learner

#: The terms, in the order in which they are tried. The *context* is what the lines of a set share.
FEATURE_TERMS = (
    "features",
    "common words",
    "words",
    "context by features",
    "squares",
    "words by all",
)
ITEM_TERMS = ("items", "items by context", "items by features")
PLAIN_TERMS = ("features", "words", "items", "items by context")
# A word in this many lines may have a large effect, where the many rare ones have small effects.
_COMMON_LINES = 50
# Products are taken of so many leading principal components.
_MOST_CROSSED = 32
_MOST_CROSSED_WITH_WORDS = 8
_MOST_COEFFICIENTS = 2**21
# What medium effort affords: multiplications in one pass over a term, beyond a few for each line;
# and lines in the folds that choose the priors.
_MOST_WORK = 2e7
_MOST_TUNING_LINES = 60_000
# A term that gains less held-out log-likelihood than this may owe it to chance.
_LEAST_GAIN = 1.5


@saved_as("part.Logit")
class Logit(Learner[SetTask, Offers]):
    """The terms are tried in turn, each under a prior of its own, on what the earlier ones leave.

    The features come before the items' own worths, so that they get the credit for all that they
    explain, and a new item gets it too. Those that are kept are then fitted together. They add to
    any utilities that the offers already have.
    """

    output = "utilities"
    _state = {
        "centre_": "f8 e",
        "axes_": "f8 e a",
        "context_axes_": "f8 e b",
        "common_words_": "i8 w",
        "terms_": list[str],
        "coef_": "f4 p",
    }

    def __init__(self, terms: tuple[str, ...] = PLAIN_TERMS) -> None:
        self.terms = terms

    def fit(self, task: SetTask, rng: np.random.Generator) -> Array:
        given = _given_utilities(task.offers)
        is_fixed = self._find_axes(task.offers)
        counts = np.bincount(task.offers.words.indices)
        self.common_words_ = np.flatnonzero(counts >= _COMMON_LINES)
        makers = self._term_makers(task.offers, is_fixed)
        names = [name for name in self.terms if task.folds or name in PLAIN_TERMS]
        ridges, starts = self._choose_terms(task, {name: makers[name] for name in names})
        self.terms_ = list(ridges)
        self.coef_ = np.zeros(0, np.float32)
        #: Each fold's utilities of all the lines, from which the boosted trees start.
        self._fold_utilities = [given] * len(task.folds)
        if not ridges:
            return task.held_out(self._fold_utilities)

        chosen = list(ridges.values())
        terms = [ridge.term for ridge in chosen]
        # A fold starts from its own fit or from 0, as any other has seen its test sets.
        zero = np.zeros(sum(term.size for term in terms))
        jobs = zip(task.folds, starts + [zero] * len(task.folds), strict=False)
        fits = map_threads(
            lambda job: fit_ridges(task, job[0].train, chosen, job[1], given), jobs, task.n_jobs
        )
        self._fold_utilities = [given + add_terms(terms, fit) for fit in fits]
        start = np.mean(fits or [zero], axis=0)
        self.coef_ = fit_ridges(task, task.weights, chosen, start, given).astype(np.float32)
        return task.held_out(self._fold_utilities)

    def predict(self, inputs: Offers) -> Array:
        given = _given_utilities(inputs)
        if not self.terms_:
            return given
        require(within(self.common_words_, inputs.words.shape[1]), "common_words_ is out of range")
        makers = self._term_makers(inputs)
        return given + add_terms([makers[name]() for name in self.terms_], self.coef_)

    def _find_axes(self, offers: Offers) -> Array:
        """Turning the features to their principal axes changes no prior, but speeds up the fit.

        Those that are fixed for each item are turned apart, and their axes are marked.
        """
        plain = offers.plain
        varying = offers.varying[: offers.n_plain]
        fixed = offers.fixed & (self.terms != PLAIN_TERMS)
        self.centre_ = plain.mean(axis=0, dtype=np.float64)
        columns = np.eye(offers.n_plain)
        contrasts = offers.centred(plain)
        parts = varying & ~fixed, fixed
        axes = np.hstack([columns[:, at] @ principal_axes(contrasts[:, at]) for at in parts])
        widths = np.var(contrasts @ axes.astype(plain.dtype), axis=0)
        self.axes_ = axes[:, np.argsort(-widths, kind="stable")]
        context = plain[offers.indptr[:-1]][:, ~varying] - self.centre_[~varying]
        self.context_axes_ = columns[:, ~varying] @ principal_axes(context)
        return np.count_nonzero(self.axes_[fixed], axis=0) > 0

    def _term_makers(
        self, offers: Offers, is_fixed: Array | bool = False
    ) -> dict[str, Callable[[], Product]]:
        dtype = offers.dense.dtype
        plain = offers.plain - self.centre_.astype(dtype)
        features = plain @ self.axes_.astype(dtype)
        context = plain @ self.context_axes_[:, :_MOST_CROSSED].astype(dtype)
        # What the lines of a set share changes no chance, and would only slow the fit.
        contrasts = offers.centred(features)
        leading = features[:, :_MOST_CROSSED]
        few = slice(_MOST_CROSSED_WITH_WORDS)
        per_item = np.broadcast_to(is_fixed, features.shape[1]) / max(offers.items.shape[1], 1)
        per_item_squared = np.minimum.outer(*[per_item[:_MOST_CROSSED]] * 2).ravel()
        return {
            "features": lambda: replace(Product.linear(contrasts), per_item=per_item),
            "items": lambda: Product(offers.items, np.ones((len(offers), 1), dtype)),
            "words": lambda: Product(offers.words, np.ones((len(offers), 1), dtype)),
            "common words": lambda: Product.linear(offers.words[:, self.common_words_].sign()),
            "items by context": lambda: Product(offers.items, context),
            "context by features": lambda: Product(context, contrasts[:, :_MOST_CROSSED]),
            "items by features": lambda: Product(offers.items, leading),
            "squares": lambda: Product(leading, leading, per_item_squared),
            "words by all": lambda: Product(
                offers.words, np.hstack([features[:, few], context[:, few], offers.indicators])
            ),
        }

    def _choose_terms(
        self, task: SetTask, makers: dict[str, Callable[[], Product]]
    ) -> tuple[dict[str, Ridge], list[Array]]:
        """The terms that help, and the coefficients of them all in each of the first folds."""
        n_lines = len(task.offers)
        folds = task.folds[: max(1, int(_MOST_TUNING_LINES * task.effort / n_lines))]
        offsets = [_given_utilities(task.offers).copy() for _ in folds]
        fits = [np.zeros(0)] * len(folds)
        loss = sum(task.lists.loss(offsets[0], fold.test)[0] for fold in folds)
        ridges = {}
        for name, make in makers.items():
            term = make()
            is_product = term.right.shape[1] > 1
            most_work = _MOST_WORK * task.effort + 20 * n_lines
            is_costly = term.size > _MOST_COEFFICIENTS or term.work > most_work
            if term.size == 0 or (is_product and is_costly):
                continue
            if not folds:
                ridges[name] = make_ridge(term, 0, task.weights[task.offers.sets] / 4)
                continue
            # The first term stays however little it gains, so that there is an order to give.
            is_first = not ridges and task.offers.utilities is None
            tuned = tune_ridge(task, folds, offsets, term, 0 if is_first else -2)
            if not is_first and tuned.loss > loss - _LEAST_GAIN:
                continue
            ridges[name] = tuned.ridge
            loss = tuned.loss
            for number, fit in enumerate(tuned.fits):
                offsets[number] += term.utilities(fit)
                fits[number] = np.append(fits[number], fit)
        return ridges, fits

    def _check_state(self, lengths: Lengths) -> None:
        require(set(self.terms_) <= {*FEATURE_TERMS, *ITEM_TERMS}, "terms_ is unknown")


def _given_utilities(offers: Offers) -> Array:
    return np.zeros(len(offers)) if offers.utilities is None else offers.utilities
