"""Extremely randomised trees, kept as arrays.

The leaves hold training rows rather than means, so the size does not grow with the number of
targets, and a mean can skip the targets that a row did not observe.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from permlearn._learning.ridge import local_search
from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.state import Lengths, require, saved_as, within
from permlearn._runtime.threads import blocks, map_threads
from permlearn.label_ranking._regressors.base import Regressor, Training
from permlearn.label_ranking._regressors.growth import grow_tree

_LEAF_SIZES = (1, 3, 8, 20)
_MOST_SPLIT_TARGETS = 32
_MOST_TREE_ROWS = 50_000


@saved_as("part.Trees")
class Trees(NamedTuple):
    """Trees end to end. Indices count from the start of their own tree."""

    first: Array  #: (trees + 1, 2): where each tree's nodes and members begin
    nodes: Array  #: the feature and the two children; or -1 and the range of a leaf's members
    thresholds: Array
    members: Array  #: training rows, leaf by leaf

    def _check_state(self, lengths: Lengths) -> None:
        first, sizes = self.first, np.diff(self.first, axis=0)
        ends = [[0, 0], [lengths["a"], lengths["b"]]]
        lines_up = len(first) > 1 and first[[0, -1]].tolist() == ends and (sizes > 0).all()
        require(lines_up, "the trees do not line up")
        tree = np.repeat(np.arange(len(sizes)), sizes[:, 0])
        own, (feature, low, high) = np.arange(len(tree)) - first[tree, 0], self.nodes.T
        # Children come after their parent, so that every walk ends.
        splits = (np.minimum(low, high) > own) & (np.maximum(low, high) < sizes[tree, 0])
        leaves = (low >= 0) & (low <= high) & (high <= sizes[tree, 1])
        is_inside = np.where(feature >= 0, splits & (feature < lengths["D"]), leaves)
        require(is_inside.all(), "a tree index is out of range")


# A named tuple, which compiled loops need, cannot declare this in its body.
Trees._state = {"first": "i8 k 2", "nodes": "i4 a 3", "thresholds": "f8 a", "members": "i4 b"}  # type: ignore[attr-defined]


@saved_as("part.Forest")
class Forest(Regressor):
    """Each tree sees most of the rows; the rest give out-of-bag errors, which set the leaf size."""

    _state = {
        "targets_": "f4 m T",
        "weights_": ("f4 m 1", "f4 m T"),
        "mean_": "f8 T",
        "trees_": Trees,
        "leaf_size_": int,
    }

    def fit(self, data: Training, rng: np.random.Generator) -> Array:
        self.targets_, self.weights_, self.mean_ = data.targets, data.weights, data.mean
        X, split_targets = data.X.astype(np.float32), _split_targets(data)
        n_trees = max(20, int(data.effort * np.clip(8e5 / len(X), 60, 300)))
        seeds = rng.integers(2**31, size=n_trees)

        columns, weights = np.ascontiguousarray(X.T), data.row_weights

        @cache
        def grow(seed: int, leaf_size: int) -> tuple[Trees, Array]:
            own = np.random.default_rng(seed)
            rows, unseen = _draw_bag(data, own)
            arrays = grow_tree(columns, split_targets, weights, rows, leaf_size, own)
            return Trees(np.zeros(0), *arrays), unseen[: data.n_checked]

        def grow_forest(count: int, leaf_size: int) -> Array:
            grown = map_threads(lambda seed: grow(seed, leaf_size), seeds[:count], data.n_jobs)
            self.trees_ = _join([tree for tree, _ in grown])
            return self._average(X[: data.n_checked], np.array([unseen for _, unseen in grown]))

        level = local_search(
            lambda at: data.error(grow_forest(n_trees // 3, _LEAF_SIZES[at])), 0, 0, 3
        )
        self.leaf_size_ = _LEAF_SIZES[level]
        return grow_forest(n_trees, self.leaf_size_)

    def predict(self, X: Array) -> Array:
        everywhere = np.ones((len(self.trees_.first) - 1, len(X)), bool)
        return self._average(X.astype(np.float32), everywhere)

    def _average(self, X: Array, voting: Array) -> Array:
        totals = np.zeros((len(X), self.targets_.shape[1]), np.float32)
        mass = np.zeros((len(X), self.weights_.shape[1]), np.float32)
        _add_leaves(self.trees_, X, voting, self.targets_, self.weights_, totals, mass)
        return (totals + 1e-6 * self.mean_) / (mass + 1e-6)

    def _check_state(self, lengths: Lengths) -> None:
        require(within(self.trees_.members, lengths["m"]), "a tree index is out of range")


def _draw_bag(data: Training, rng: np.random.Generator) -> tuple[Array, Array]:
    """The rows that a tree sees, from most of the groups; and which rows are out of its bag."""
    if data.groups is None:
        order = rng.permutation(len(data))
        rows = order[: min(max(1, int(0.85 * len(data))), _MOST_TREE_ROWS)]
        return rows, np.bincount(rows, minlength=len(data)) == 0
    groups = rng.permutation(np.unique(data.groups))
    in_bag = np.isin(data.groups, groups[: max(1, int(0.85 * len(groups)))])
    return rng.permutation(np.flatnonzero(in_bag))[:_MOST_TREE_ROWS], ~in_bag


def _split_targets(data: Training) -> Array:
    """What the splits separate: centred targets, 0 where unobserved, in few dimensions."""

    def centred(rows: slice) -> Array:
        return (data.targets[rows] - data.mean) * (data.weights[rows] > 0)

    parts = blocks(len(data), 2**22 / data.targets.shape[1])
    if data.targets.shape[1] <= 2 * _MOST_SPLIT_TARGETS:
        return np.concatenate([centred(rows) for rows in parts], dtype=np.float32)
    axes = np.linalg.svd(centred(slice(500)), full_matrices=False)[2][:_MOST_SPLIT_TARGETS]
    return np.concatenate([centred(rows) @ axes.T for rows in parts], dtype=np.float32)


def _join(trees: list[Trees]) -> Trees:
    first = np.cumsum([(0, 0), *((len(tree.nodes), len(tree.members)) for tree in trees)], axis=0)
    return Trees(first, *(np.concatenate(parts) for parts in list(zip(*trees, strict=True))[1:]))


@jit
def _add_leaves(
    trees: Trees,
    X: Array,
    voting: Array,
    targets: Array,
    weights: Array,
    totals: Array,
    mass: Array,
) -> None:
    first, nodes, thresholds, members = trees
    for tree in range(len(voting)):
        root, start = first[tree, 0], first[tree, 1]
        for row in range(len(X)):
            if not voting[tree, row]:
                continue
            node = np.uint64(root)
            while nodes[node, 0] >= 0:
                side = 1 + (X[row, np.uint32(nodes[node, 0])] > thresholds[node])
                node = np.uint64(root + nodes[node, side])
            leaf_weight = np.float32(1e-30)
            for at in range(start + nodes[node, 1], start + nodes[node, 2]):
                for column in range(weights.shape[1]):
                    leaf_weight += weights[members[at], column]
            share = np.float32(weights.shape[1] / leaf_weight)
            for at in range(start + nodes[node, 1], start + nodes[node, 2]):
                member = members[at]
                for column in range(weights.shape[1]):
                    mass[row, column] += share * weights[member, column]
                for column in range(targets.shape[1]):
                    weight = weights[member, column if weights.shape[1] > 1 else 0]
                    totals[row, column] += share * weight * targets[member, column]
