"""What all kernels share: validation, normalisation and scikit-learn's kernel interface."""

from abc import abstractmethod
from typing import Any

import numpy as np
from sklearn.gaussian_process.kernels import Kernel

from permlearn._runtime.arrays import Array, Table
from permlearn.exceptions import InputError
from permlearn.kernels._tiles import Plan, check_gram_size, fill_diagonal, fill_gram
from permlearn.rankings import Rankings, check_rankings, share_items


class RankingKernel(Kernel):
    """A kernel on rankings. A subclass gives a `Plan`, and overrides the rest where it can."""

    #: Whether reversing every ranking changes the kernel, so that scores deserve a warning.
    _directed = False
    _takes_gaps = True

    def __call__(self, X: Table, Y: Table = None, eval_gradient: bool = False) -> Any:
        """Compute the Gram matrix between the rows of X and those of Y.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rankings, with one column for each item and 1 for the best.
        Y : array-like or DataFrame of shape (other rows, n), optional
            Rankings of the same items, which frames match by name. By default it is X.
        eval_gradient : bool
            Whether to return the gradient too. Y must then be None.

        Returns
        -------
        gram : ndarray of shape (rows, other rows)
            The kernel's value for each pair of rows.
        gradient : ndarray of shape (rows, rows, hyperparameters)
            Only with ``eval_gradient``: the derivatives in the logarithms of the free
            hyperparameters.
        """
        if eval_gradient and Y is not None:
            raise InputError("The gradient can only be evaluated when Y is None.")
        if Y is not None and Y is not X:
            X, Y = share_items(X, Y)
        x = self._check(X)
        y = None if Y is None or Y is X else self._check(Y).align(x.names, x.n_items)
        check_gram_size((len(x), len(x if y is None else y), *([3] if eval_gradient else [])))
        gram = self._gram(x, y)
        return (gram, self._gradient(gram)) if eval_gradient else gram

    def diag(self, X: Table) -> Array:
        """Compute the diagonal of the Gram matrix without the rest of it.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rankings, with one column for each item and 1 for the best.

        Returns
        -------
        ndarray of shape (rows,)
            ``k(x, x)`` for each row.
        """
        x = self._check(X)
        products = self._self_products(x)
        return (products > 0) * 1.0 if self._normalized else products / self._divisor(x.n_items)

    def is_stationary(self) -> bool:
        """Say whether the kernel is a function of ``X - Y``.

        Returns
        -------
        bool
            Always False.
        """
        return False

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in self.get_params(deep=False).items())
        return f"{type(self).__name__}({', '.join(options)})"

    @property
    def _normalized(self) -> bool:
        return bool(getattr(self, "normalize", False))

    def _check(self, ranks: Table) -> Rankings:
        table = check_rankings(ranks, directed=self._directed, allow_single=True)
        self._refuse(table)
        return table

    def _refuse(self, table: Rankings) -> None:
        """Raise ``ValueError`` for rankings that the kernel does not take."""
        if not self._takes_gaps:
            table.refuse_gaps(type(self).__name__, "KendallKernel and MallowsKernel take gaps.")

    @abstractmethod
    def _plan(self, x: Rankings, y: Rankings) -> Plan:
        """The best algorithm for tables of these shapes."""

    def _divisor(self, n_items: int) -> float:
        """What the plan's values are divided by."""
        return 1.0

    def _self_products(self, x: Rankings) -> Array:
        return fill_diagonal(self._plan(x, x), x)

    def _n_features(self, n_items: int) -> float:
        """The width of `_features`; infinite where there is no explicit map."""
        return np.inf

    def _raw_features(self, x: Rankings) -> Array:
        """Vectors whose inner products are the plan's values."""
        raise NotImplementedError

    def _features(self, x: Rankings) -> Array:
        """Vectors whose inner products are the kernel."""
        features = self._raw_features(x)
        if self._normalized:
            features /= _norms(np.einsum("ij,ij->i", features, features))[:, None]
        else:
            features /= self._divisor(x.n_items) ** 0.5
        return features

    def _gram(self, x: Rankings, y: Rankings | None) -> Array:
        plan = self._plan(x, x if y is None else y)
        if not self._normalized:
            return fill_gram(plan, x, y, self._divisor(x.n_items))
        x_norms = _norms(self._self_products(x))
        y_norms = x_norms if y is None else _norms(self._self_products(y))
        return fill_gram(plan, x, y, finish=lambda t, i, j: t / np.outer(x_norms[i], y_norms[j]))

    def _gradient(self, gram: Array) -> Array:
        return np.empty((*gram.shape, 0))


def _norms(self_products: Array) -> Array:
    """Square roots, with 1 for a zero vector, whose normalised products are then 0."""
    return np.sqrt(np.where(self_products > 0, self_products, 1.0))
