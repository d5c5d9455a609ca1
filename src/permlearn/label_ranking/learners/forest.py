"""Extremely randomised trees, kept as arrays.

The leaves hold training rows rather than means, so the size does not grow with the number of
targets, and a mean can skip the targets that a row did not observe.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from permlearn._learning.inputs import Inputs
from permlearn._learning.ridge import local_search
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.state import Lengths, require, saved_as, within
from permlearn._runtime.threads import blocks, map_threads
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.growth import grow_tree
from permlearn.label_ranking.learners.task import Task

_LEAF_SIZES = (1, 3, 8, 20)
_MOST_SPLIT_TARGETS = 32
_MOST_TREE_ROWS = 50_000
_MANY_ROWS = 2500


@saved_as("part.Trees")
class Trees(NamedTuple):
    """Trees end to end. Indices count from the start of their own tree."""

    first: Array  #: (trees + 1, 2): where each tree's nodes and members begin
    nodes: Array  #: the feature and the two children; or -1 and the range of a leaf's members
    thresholds: Array
    members: Array  #: training rows, leaf by leaf

    def _check_state(self, lengths: Lengths) -> None:
        first = self.first
        sizes = np.diff(first, axis=0)
        ends = [[0, 0], [lengths["a"], lengths["b"]]]
        lines_up = len(first) > 1 and first[[0, -1]].tolist() == ends and (sizes > 0).all()
        require(lines_up, "the trees do not line up")
        tree = np.repeat(np.arange(len(sizes)), sizes[:, 0])
        own = np.arange(len(tree)) - first[tree, 0]
        feature, low, high = self.nodes.T
        # Children come after their parent, so that every walk ends.
        splits = (np.minimum(low, high) > own) & (np.maximum(low, high) < sizes[tree, 0])
        leaves = (low >= 0) & (low <= high) & (high <= sizes[tree, 1])
        is_inside = np.where(feature >= 0, splits & (feature < lengths["D"]), leaves)
        require(is_inside.all(), "a tree index is out of range")


# A named tuple, which compiled loops need, cannot declare this in its body.
Trees._state = {"first": "i8 k 2", "nodes": "i4 a 3", "thresholds": "f8 a", "members": "i4 b"}  # type: ignore[attr-defined]


@saved_as("part.Forest")
class Forest(Learner):
    """Each tree sees most of the rows; the rest give out-of-bag errors, which set the leaf size."""

    _state = {
        "targets_": "f4 m T",
        "weights_": ("f4 m 1", "f4 m T"),
        "mean_": "f8 T",
        "trees_": Trees,
        "leaf_size_": int,
    }

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        means = task.means
        self.targets_ = means.targets
        self.weights_ = means.weights
        self.mean_ = means.mean
        X = means.X.astype(np.float32)
        columns = np.ascontiguousarray(X.T)
        split_targets = _split_targets(means)
        # Columns of zeros change no split, and let the sums run in whole vector registers.
        split_targets = np.pad(split_targets, [(0, 0), (0, -split_targets.shape[1] % 8)])
        row_weights = means.weights.mean(axis=1, dtype=np.float64)
        n_trees = max(20, int(task.effort * np.clip(8e5 / len(X), 60, 300)))
        seeds = rng.integers(2**31, size=n_trees)

        @cache  # The trees that chose the leaf size are part of the final forest.
        def grow(seed: int, leaf_size: int) -> tuple[Trees, Array]:
            own = np.random.default_rng(seed)
            rows, is_out_of_bag = _draw_bag(means, own)
            arrays = grow_tree(columns, split_targets, row_weights, rows, leaf_size, own)
            return Trees(np.zeros(0), *arrays), is_out_of_bag[: task.n_checked]

        def grow_forest(count: int, leaf_size: int) -> Array:
            """Keep such a forest, and give its out-of-bag predictions."""
            grown = map_threads(lambda seed: grow(seed, leaf_size), seeds[:count], task.n_jobs)
            trees, out_of_bag = zip(*grown, strict=True)
            self.trees_ = _join(list(trees))
            return self._average(X[: task.n_checked], np.array(out_of_bag))

        def error_at(level: int) -> float:
            return means.error(grow_forest(n_trees // 3, _LEAF_SIZES[level]))

        # Leaves of one row are the costliest, and many rows need them only if there is no noise.
        first_level = int(len(X) > _MANY_ROWS)
        self.leaf_size_ = _LEAF_SIZES[local_search(error_at, first_level, 0, len(_LEAF_SIZES) - 1)]
        return grow_forest(n_trees, self.leaf_size_)

    def predict(self, inputs: Inputs) -> Array:
        everywhere = np.ones((len(self.trees_.first) - 1, len(inputs)), bool)
        return self._average(inputs.dense.astype(np.float32), everywhere)

    def _average(self, X: Array, voting: Array) -> Array:
        totals = np.zeros((len(X), self.targets_.shape[1]), np.float32)
        mass = np.zeros((len(X), self.weights_.shape[1]), np.float32)
        _add_leaves(self.trees_, X, voting, self.targets_, self.weights_, totals, mass)
        return (totals + 1e-6 * self.mean_) / (mass + 1e-6)

    def _check_state(self, lengths: Lengths) -> None:
        require(within(self.trees_.members, lengths["m"]), "a tree index is out of range")


def _draw_bag(means: Rows, rng: np.random.Generator) -> tuple[Array, Array]:
    """The rows that a tree sees, from most of the groups; and which rows are out of its bag."""
    if means.groups is None:
        order = rng.permutation(len(means))
        rows = order[: min(max(1, int(0.85 * len(means))), _MOST_TREE_ROWS)]
        return rows, np.bincount(rows, minlength=len(means)) == 0
    groups = rng.permutation(np.unique(means.groups))
    in_bag = np.isin(means.groups, groups[: max(1, int(0.85 * len(groups)))])
    return rng.permutation(np.flatnonzero(in_bag))[:_MOST_TREE_ROWS], ~in_bag


def _split_targets(means: Rows) -> Array:
    """What the splits separate: centred targets, 0 where unobserved, in few dimensions."""

    def centred(rows: slice) -> Array:
        return (means.targets[rows] - means.mean) * (means.weights[rows] > 0)

    parts = blocks(len(means), 2**22 / means.targets.shape[1])
    if means.targets.shape[1] <= 2 * _MOST_SPLIT_TARGETS:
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
        root = first[tree, 0]
        start = first[tree, 1]
        for row in range(len(X)):
            if not voting[tree, row]:
                continue
            node = np.uint64(root)  # Unsigned, which spares the test for negative indices.
            while nodes[node, 0] >= 0:
                side = 1 + (X[row, np.uint32(nodes[node, 0])] > thresholds[node])
                node = np.uint64(root + nodes[node, side])
            # Every tree has the same say, which its leaf's members share by their weights.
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
