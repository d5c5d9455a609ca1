"""Boosted trees. XGBoost grows them under our own loss, and they are kept as plain arrays."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.options import warn
from permlearn._runtime.state import Lengths, require, saved_as, within
from permlearn._runtime.threads import checkpoint, count_threads, map_threads
from permlearn.exceptions import ApproximationWarning

#: From the flat outputs and the rows' weights: the loss's first two derivatives in each output,
#: and each row's loss without its weight.
Objective = Callable[[Array, Array], tuple[Array, Array, Array]]

# The folds grow this many trees between two looks at their held-out loss.
_ROUNDS_A_TURN = 5
_ROW_SHARE = 0.7
_N_BINS = 64


class Growth(NamedTuple):
    """How the trees are grown."""

    depth: int
    learning_rate: float
    most_rounds: int


@saved_as("part.Grove")
@dataclass(frozen=True, eq=False)
class Grove:
    """A sum of complete binary trees, in which node k has the children 2k + 1 and 2k + 2."""

    features: Array  #: (trees, inner nodes)
    thresholds: Array  #: a row goes to the second child unless its feature is below this
    leaves: Array  #: (trees, inner nodes + 1)
    outputs: Array  #: the output that each tree adds to

    _state = {"features": "i4 k n", "thresholds": "f4 k n", "leaves": "f4 k m", "outputs": "i4 k"}

    @classmethod
    def average(cls, groves: Sequence["Grove"]) -> "Grove":
        return cls(
            np.vstack([grove.features for grove in groves]),
            np.vstack([grove.thresholds for grove in groves]),
            np.vstack([grove.leaves for grove in groves]) / len(groves),
            np.concatenate([grove.outputs for grove in groves]),
        )

    def predict(self, X: Array, n_outputs: int) -> Array:
        is_inside = within(self.features, X.shape[1]) and within(self.outputs, n_outputs)
        require(is_inside, "a tree index is out of range")
        totals = np.zeros((len(X), n_outputs))
        X = np.ascontiguousarray(X, np.float32)
        _add_trees(self.features, self.thresholds, self.leaves, self.outputs, X, totals)
        return totals

    def _check_state(self, lengths: Lengths) -> None:
        n_leaves = lengths["m"]
        is_complete = n_leaves == lengths["n"] + 1 and n_leaves.bit_count() == 1
        require(is_complete, "the trees are not complete")


@cache
def can_boost() -> bool:
    """Whether XGBoost loads, which on macOS takes a library that pip cannot install."""
    try:
        import xgboost  # noqa: F401
    except (ImportError, ValueError):
        warn(
            "XGBoost does not load, so the boosted trees are left out.",
            ApproximationWarning,
            "On macOS it needs OpenMP: brew install libomp",
        )
        return False
    return True


def boost(
    X: Array,
    objective: Objective,
    folds: Sequence[tuple[Array, Array]],
    starts: Sequence[Array],
    growth: Growth,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> list[Grove]:
    """A grove for each fold, with the number of rounds that has the least held-out loss overall.

    A fold is the rows' weights in training and in testing, and its start holds the outputs before
    the first tree, of the shape (rows of X, outputs). Held-out rows have no gradient, so all the
    folds share one binned copy of X.
    """
    import xgboost

    n_threads = max(1, count_threads(n_jobs) // len(folds))
    matrix = xgboost.QuantileDMatrix(
        X, np.zeros(starts[0].shape, np.float32), max_bin=_N_BINS, nthread=n_threads
    )
    settings = {
        "max_depth": growth.depth,
        "eta": growth.learning_rate,
        "lambda": 10,
        "min_child_weight": 2,
        "colsample_bynode": 0.4,
        "max_bin": _N_BINS,
        "base_score": 0,
        "nthread": n_threads,
        "seed_per_iteration": True,  # So that the thread which grows a tree is immaterial.
    }
    runs = []
    for (train, test), start, own in zip(folds, starts, rng.spawn(len(folds)), strict=True):
        booster = xgboost.Booster(settings | {"seed": int(own.integers(2**31))}, [matrix])
        runs.append(_Run(booster, matrix, objective, train, test, start, own))

    losses: list[float] = []
    best = 0
    while len(losses) < min(growth.most_rounds, 1.1 * best + 1.5 / growth.learning_rate):
        losses.extend(np.sum(map_threads(_Run.advance, runs, n_jobs), axis=0))
        best = int(np.argmin(losses))
    return [_export(run.booster, best * starts[0].shape[1], growth.depth) for run in runs]


@dataclass(frozen=True, eq=False)
class _Run:
    """The boosting of one fold."""

    booster: Any
    matrix: Any
    objective: Objective
    train: Array
    test: Array
    start: Array
    rng: np.random.Generator

    def advance(self) -> list[float]:
        """Grow some more rounds, and give the held-out loss before each."""
        losses = []
        first = self.booster.num_boosted_rounds()
        for number in range(first, first + _ROUNDS_A_TURN):
            checkpoint()
            grown = self.booster.predict(self.matrix, output_margin=True, validate_features=False)
            # Rankings are sampled whole, since the gradients of one's entries cancel.
            weights = self.train * (self.rng.random(len(self.train)) < _ROW_SHARE)
            gradient, curvature, by_row = self.objective(
                self.start.ravel() + grown.ravel(), weights
            )
            losses.append(float(self.test @ by_row))
            self.booster.boost(
                self.matrix,
                number,
                grad=gradient.astype(np.float32).reshape(self.start.shape),
                hess=curvature.astype(np.float32).reshape(self.start.shape),
            )
        return losses


def _export(booster: Any, n_trees: int, depth: int) -> Grove:
    """The first trees. A leaf above the last level is copied to both of its children."""
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]

    def table(field: str, dtype: type) -> Array:
        values: Array = np.zeros((n_trees, 2 ** (depth + 1)), dtype)
        for row, tree in zip(values, model["trees"], strict=False):
            row[: len(tree[field])] = tree[field]
        return values

    children = np.stack([table("left_children", int), table("right_children", int)], axis=2)
    features = table("split_indices", np.int32)
    conditions = table("split_conditions", np.float32)  # At a leaf, this is its value.
    trees = np.arange(n_trees)[:, None]
    levels = [np.zeros((n_trees, 1), int)]
    for level in range(depth):
        below = children[trees, levels[-1]]
        below = np.where(below < 0, levels[-1][:, :, None], below)
        levels.append(below.reshape(n_trees, 2 ** (level + 1)))
    inner = np.hstack(levels[:-1])
    outputs = np.array(model["tree_info"][:n_trees], np.int32)
    leaves = conditions[trees, levels[-1]]
    return Grove(features[trees, inner], conditions[trees, inner], leaves, outputs)


@jit
def _add_trees(
    features: Array, thresholds: Array, leaves: Array, outputs: Array, X: Array, totals: Array
) -> None:
    """A batch of rows descends level by level, so that no step waits for the one before it."""
    n_inner = np.uint32(features.shape[1])
    nodes = np.empty(256, np.uint32)
    for first in range(0, len(X), len(nodes)):
        batch = X[first : first + len(nodes)]
        for tree in range(len(features)):
            for row in range(len(batch)):
                nodes[row] = 0
            while nodes[0] < n_inner:
                for row in range(len(batch)):
                    node = nodes[row]
                    is_high = batch[row, np.uint32(features[tree, node])] >= thresholds[tree, node]
                    nodes[row] = 2 * node + 1 + is_high
            for row in range(len(batch)):
                totals[first + row, outputs[tree]] += leaves[tree, nodes[row] - n_inner]
