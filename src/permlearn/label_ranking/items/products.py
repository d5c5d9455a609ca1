"""Terms of a utility that are products of two tables of features, and their ridge fits."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from permlearn._learning.ridge import local_search
from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import checkpoint, map_threads
from permlearn.label_ranking.items.task import Fold, SetTask


@dataclass(frozen=True, eq=False)
class Product:
    """A line's utility is ``left @ coefficients @ right``. The products are never written out."""

    left: Any  #: dense or sparse
    right: Array
    #: For a product that is fixed for each item, one over the number of items; otherwise 0.
    per_item: Array | float = 0.0

    @classmethod
    def linear(cls, features: Any) -> "Product":
        return cls(features, np.ones((features.shape[0], 1), features.dtype))

    @property
    def size(self) -> int:
        return self.left.shape[1] * self.right.shape[1]

    @property
    def work(self) -> float:
        """The multiplications in one pass, of which dense ones are much the cheaper."""
        n_cells = self.left.nnz if sparse.issparse(self.left) else self.left.size / 10
        return n_cells * self.right.shape[1]

    def utilities(self, coefficients: Array) -> Array:
        table = coefficients.reshape(self.left.shape[1], -1).astype(self.right.dtype)
        return np.einsum("ij,ij->i", self.left @ table, self.right)

    def gradient(self, by_line: Array) -> Array:
        return (self.left.T @ (by_line[:, None].astype(self.right.dtype) * self.right)).ravel()

    def squared(self) -> "Product":
        return Product(self.left * self.left, self.right**2)


class Ridge(NamedTuple):
    """A term under a normal prior."""

    term: Product
    curvatures: Array  #: about those of the loss, in each coefficient
    precision: float

    @property
    def precisions(self) -> Array:
        """A product that is fixed for each item is observed once an item, however many its lines.

        Held-out sets have the same items, so they would favour a prior under which such products
        learn the items by heart, and fail on new ones. These get the further precision of a ridge
        regression over the items in which the term explains a third of their worths.
        """
        per_item = np.broadcast_to(self.term.per_item, self.term.size)
        return self.precision + 2 * per_item * self.curvatures[per_item > 0].sum()


class Tuned(NamedTuple):
    """A term's best prior, its coefficients in each fold, and their held-out loss."""

    ridge: Ridge
    fits: list[Array]
    loss: float


def fit_ridges(
    task: SetTask, weights: Array, ridges: list[Ridge], start: Array, offset: Array | float = 0.0
) -> Array:
    """The coefficients of all the terms, end to end, at the mode of their posterior."""
    terms = [ridge.term for ridge in ridges]
    precisions = np.concatenate([ridge.precisions for ridge in ridges])
    # The optimiser works in units in which the curvature is about 1.
    scale = (np.concatenate([ridge.curvatures for ridge in ridges]) + precisions) ** -0.5

    def objective(scaled: Array) -> tuple[float, Array]:
        checkpoint()
        point = scaled * scale
        loss, by_line = task.lists.loss(offset + add_terms(terms, point), weights)
        gradient = np.concatenate([term.gradient(by_line) for term in terms])
        return loss + precisions @ point**2 / 2, (gradient + precisions * point) * scale

    options = {"maxiter": int(40 * task.effort**0.5), "maxcor": 7, "ftol": 2e-5 / task.effort}
    return (
        minimize(objective, start / scale, jac=True, method="L-BFGS-B", options=options).x * scale
    )


def add_terms(terms: list[Product], point: Array) -> Array:
    parts = np.split(point, np.cumsum([term.size for term in terms])[:-1])
    return sum(map(Product.utilities, terms, parts), np.zeros(1))


def make_ridge(term: Product, level: int, by_line: Array) -> Ridge:
    """Under this prior the term moves a utility by about ``2**level``."""
    curvatures = term.squared().gradient(by_line).astype(np.float64)
    unit = max(curvatures.sum() / by_line.sum(), 1e-12)
    return Ridge(term, curvatures, unit / 4.0**level)


def tune_ridge(
    task: SetTask, folds: list[Fold], offsets: list[Array], term: Product, first_level: int
) -> Tuned:
    """Fit a term to what each fold's offsets leave, under the prior that predicts best."""
    by_line = task.lists.differentiate(offsets[0], folds[0].train)[1]
    unit = make_ridge(term, 0, by_line)
    best = Tuned(unit, [np.zeros(term.size)] * len(folds), np.inf)

    @cache
    def loss_at(level: int) -> float:
        nonlocal best
        ridge = unit._replace(precision=unit.precision / 4.0**level)

        def try_fold(number: int) -> tuple[Array, float]:
            fold = folds[number]
            fit = fit_ridges(task, fold.train, [ridge], best.fits[number], offsets[number])
            return fit, task.lists.loss(offsets[number] + term.utilities(fit), fold.test)[0]

        fits, losses = zip(*map_threads(try_fold, range(len(folds)), task.n_jobs), strict=True)
        if sum(losses) < best.loss:
            best = Tuned(ridge, list(fits), sum(losses))
        return sum(losses)

    local_search(loss_at, first_level, first_level - 4, first_level + 4)
    return best
