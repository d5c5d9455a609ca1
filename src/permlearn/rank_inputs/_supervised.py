"""What every model of rankings shares: reading the rows, fitting, and matching new rows."""

from collections.abc import Hashable, Iterable
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, column_or_1d

from permlearn._learning.estimator import RankingsInput
from permlearn._learning.provenance import sketch_rows, were_trained_on
from permlearn._learning.repeats import SeenInputs, shrink_repeats
from permlearn._learning.rows import Rows, for_tuning, merge_equal
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice
from permlearn._runtime.state import ABSENT, Lengths, require
from permlearn._runtime.threads import blocks, map_threads, serial_blas
from permlearn.exceptions import InputError
from permlearn.rank_inputs._platforms import (
    LEAST_OVERLAP,
    TrainingRows,
    doubt_positions,
    note_matches,
    rank_known_scores,
    rank_scores,
    refuse_empty_rows,
    take_items,
    too_few_matches,
)
from permlearn.rankings import (
    Observations,
    RankingData,
    Rankings,
    check_rankings,
    choose_column,
    find_missing,
    label_columns,
    observe,
    settle_gaps,
)

#: The most rankings on which a fit is tested.
MOST_CHECKED = 10_000
# The model stands alone unless repeats move its predictions by this mean square,
_LEAST_GAIN = 1e-3
# and by more than chance would. Evidence is about twice a squared z-score.
_LEAST_EVIDENCE = 16


class Supervised(RankingsInput):
    """Combine a subclass that has a model (`_learn`, `_outputs`) with one that has a task."""

    input: str
    random_state: Seed
    weight_kind: str | None

    _state = {
        "intercept_": "f8 o",
        "seen_": (SeenInputs, None),
        "training_": (TrainingRows, ABSENT),
        "training_sketch_": ("i8 k", ABSENT),
    }
    __metadata_request__fit = {"groups": True}

    def fit(
        self, X: Table, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Learn to predict y from the rankings X.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n), or RankingData
            Rankings, with one column for each item and 1 for the best, or measured values under
            ``input="scores"``. What `permlearn.read_rankings` returns brings its weights, groups
            and time with it.
        y : array-like of shape (rows,), or str
            The class or the number to predict for each row, or the name of a column of the data.
        sample_weight : array-like of shape (rows,), optional
            The weight of each row. Counts are the same as repeated rows; see ``weight_kind``.
        groups : array-like of shape (rows,), optional
            A label that related rows share, such as the samples of one patient. Tuning and
            calibration hold out each group whole, so they aim at groups that were never seen.
        time : array-like of shape (rows,), optional
            When each row happened. If the rankings drift, whole periods are held out instead.

        Returns
        -------
        self
            The fitted estimator.
        """
        source = X if isinstance(X, RankingData) else None
        y = y if source is None else choose_column(source, y, None)
        table = self._learn_table(X)
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = column_or_1d(y, warn=True)
        if len(y) != len(table):
            raise InputError(
                f"X has {len(table)} rankings but y has {len(y)} values.", "Give one each."
            )
        if (missing := find_missing(y)).any():
            row = int(np.argmax(missing))
            raise InputError(
                f"y is {y[row]} in row {row}: NaN or infinite.", "Drop the row or fill it in."
            )
        options = {"weight_kind": self.weight_kind, "groups": groups, "time": time}
        observed = observe(table, sample_weight, **options, data=source)
        self._refuse(observed.used().table)
        weights, groups = for_tuning(observed)
        targets = self._encode(y, weights)
        if table.n_items < 2:
            raise InputError("X has 1 feature(s), and a ranking needs at least two items.")
        factors = self._class_factors(targets, weights)
        data, membership = self._merge(Rows(table, targets, weights, groups), factors)
        self._fit_merged(data)
        self.training_sketch_ = sketch_rows(*_for_sketch(table))
        has_repeats = len(data) < membership.nnz or weights.max() > 1
        if has_repeats and groups is None and self._tunes_itself():
            self._learn_repeats(data, membership, weights, targets)
        return self

    def restrict(self, items: Iterable[Hashable]) -> Self:
        """Refit a model of scores on those of its items that another platform measures.

        Predicting does this by itself where items are missing. Call it to see or save that model.

        Parameters
        ----------
        items : iterable of item names
            The items that are measured. Any that the model does not know are ignored.

        Returns
        -------
        estimator
            A new model, fitted to the same training rows. This one is unchanged.
        """
        check_is_fitted(self)
        if not hasattr(self, "training_"):
            raise InputError(
                "Only a model of scores keeps its training rows.",
                "Fit it with " + option("input", "scores") + ".",
            )
        is_measured = pd.Index(self.item_names_, tupleize_cols=False).isin(list(items))
        return self._refit(self._check_overlap(is_measured))

    def _learn_table(self, X: Table) -> Rankings:
        if check_choice("input", self.input, ("ranks", "scores")) == "ranks":
            return self._learn_items(settle_gaps(X), directed=self._is_directed())
        if isinstance(X, RankingData) and X.scores is not None and X.higher_is_better is not True:
            raise InputError(
                option("input", "scores") + " puts the highest value first, and these data do not.",
                "Use " + option("input", "ranks") + ".",
            )
        table, kind = rank_scores(X)
        self._learn_items(table, directed=False)
        if kind:
            self.input_kind_ = kind
        return table

    def _as_input(self, ranks: Table) -> Table:
        """Rankings as the plain table that this model takes."""
        table = check_rankings(ranks)
        values = -table.to_ranks() if self.input == "scores" else table.to_ranks()
        return label_columns(values, table.item_names)

    def _merge(self, rows: Rows, factors: Array | float = 1.0) -> tuple[Rows, sparse.csr_array]:
        """The distinct rankings, with their weights times ``factors``; and who sums into which."""
        rng = make_generator(self.random_state)
        first, membership = merge_equal(rows.X.levels, rows.weights, rng, rows.groups)
        factors = np.broadcast_to(factors, len(rows))
        totals = membership @ factors
        means = membership @ (factors[:, None] * rows.targets) / totals[:, None]
        groups = None if rows.groups is None else rows.groups[first]
        return Rows(rows.X[first], means, totals / totals.mean(), groups), membership

    def _fit_merged(self, data: Rows) -> None:
        with serial_blas():
            self._learn(data)
        self.seen_: SeenInputs | None = None
        self.__dict__.pop("training_", None)
        if self.input == "scores":
            self.training_ = TrainingRows().keep(data)

    def _refit(self, columns: Array) -> Self:
        model = copy(self)
        model.item_names_ = self.item_names_[columns]
        model.n_features_in_ = len(columns)
        if hasattr(self, "feature_names_in_"):
            model.feature_names_in_ = self.feature_names_in_[columns]
        data = self._merge(self.training_.on(columns))[0]
        model._fit_merged(data)
        model.training_sketch_ = sketch_rows(*_for_sketch(data.X))
        return model

    def _was_trained_on(self, table: Rankings) -> bool:
        """Whether many of these rows, in the model's columns, are among its training rows."""
        sketch = getattr(self, "training_sketch_", None)
        return sketch is not None and were_trained_on(sketch, *_for_sketch(table))

    def _learn_repeats(
        self, data: Rows, membership: sparse.csr_array, weights: Array, targets: Array
    ) -> None:
        """Move each seen ranking's prediction towards the mean of its own voters.

        The model was tuned on whole rankings held out, so it has smoothed away what no other
        ranking shares. Its fit has seen each voter, so the amount errs on the side of the model.
        """
        tilt = self._class_tilt(targets, weights)  # Voters count as they are, whatever their class.

        def predict(rows: slice | Array) -> Array:
            return self._to_means(self._predict_outputs(data.X[rows]) - tilt)

        fitted = predict(slice(MOST_CHECKED))
        if (repeats := shrink_repeats(membership, weights, targets, fitted, predict)) is None:
            return
        moves = ((repeats.means[: len(fitted)] - fitted) ** 2).mean(axis=1)
        gain = np.average(moves, weights=data.weights[: len(fitted)])
        noise = np.average((repeats.held_out - repeats.targets) ** 2, weights=repeats.weights)
        evidence = gain * repeats.weights[:, 0].sum()
        if gain * fitted.shape[1] > _LEAST_GAIN and evidence > _LEAST_EVIDENCE * (gain + noise):
            outputs = self._to_outputs(repeats.means) + tilt
            self.seen_ = SeenInputs().keep(data.X.levels[repeats.inputs], outputs)

    def _match_rows(self, X: Table) -> tuple[Self, Rankings]:
        """The model that suits these rows, and their rankings of its items."""
        check_is_fitted(self)
        if hasattr(self, "training_"):
            return self._match_platform(X)
        return self, self._match_items(X, directed=self._is_directed())

    def _observe(self, X: Table, sample_weight: Any, groups: Any) -> tuple[Self, Observations]:
        """The same, for the rows that have weight, with what is known of how they were drawn."""
        model, table = self._match_rows(X)
        data = X if isinstance(X, RankingData) else None
        kind = self.weight_kind or ("survey" if data and data.weight_kind is None else None)
        options = {"weight_kind": kind, "groups": groups, "data": data}
        observed = observe(table, sample_weight, **options, check=check_rankings).used()
        self._refuse(observed.table)
        return model, observed

    def _check_rows(self, X: Table) -> tuple[Self, Rankings]:
        model, table = self._match_rows(X)
        refuse_empty_rows(table)
        self._refuse(table)
        return model, table

    def _match_platform(self, X: Table) -> tuple[Self, Rankings]:
        """An item is missing if it has no column, or no value in any row."""
        table, kind, n_others = rank_known_scores(X, self.item_names_)
        table = self._match_items(table, directed=False)
        looks_ranked = kind == "positions" and not isinstance(X, RankingData)
        if looks_ranked and getattr(self, "input_kind_", None) == "scores":
            doubt_positions(table, self.training_)
        is_measured = table.levels.any(axis=0)
        if is_measured[self._needed_items()].all():
            if n_others:
                note_matches(is_measured, n_others, is_refitted=False)
            return self, table
        columns = self._check_overlap(is_measured)
        note_matches(is_measured, n_others, is_refitted=True)
        return self.training_.remember(columns, self._refit), take_items(table, columns)

    def _needed_items(self) -> Array:
        """The items without which the model must be refitted."""
        return self.training_.levels_.any(axis=0)

    def _check_overlap(self, is_measured: Array, row: int | None = None) -> Array:
        if is_measured.sum() < max(2, LEAST_OVERLAP * len(is_measured)):
            needed = np.arange(len(is_measured))[self._needed_items()].ravel()
            raise too_few_matches(is_measured, self.item_names_[needed[~is_measured[needed]]], row)
        return np.flatnonzero(is_measured)

    def _rows_to_score(self, X: Table, y: Any, sample_weight: Any) -> tuple[Table, Any, Any]:
        """Of a `RankingData`, the rows that rank something, with their weights."""
        if not isinstance(X, RankingData):
            return X, y, sample_weight
        observed = observe(X, sample_weight, weight_kind="count", groups=False, time=False).used()
        targets = column_or_1d(choose_column(X, y, None))[observed.rows]
        return observed.table, targets, observed.weights

    def _evaluate(self, X: Table) -> Array:
        model, table = self._match_rows(X)
        refuse_empty_rows(table)
        outputs = np.empty((len(table), len(self.intercept_)))
        is_left = np.ones(len(table), bool)
        for rows in model._find_platforms(table):
            is_measured = table.levels[rows[0]] > 0
            columns = model._check_overlap(is_measured, rows[0])
            note_matches(is_measured, 0, is_refitted=True, rows=rows)
            outputs[rows] = model._refit(columns)._answer(take_items(table[rows], columns))
            is_left[rows] = False
        if is_left.all():
            self._refuse(table)
            return model._answer(table)
        if is_left.any():
            self._refuse(table[is_left])
            outputs[is_left] = model._answer(table[is_left])
        return outputs

    def _find_platforms(self, table: Rankings) -> list[Array]:
        """The sets of rows that need a refit of their own, as when two studies share a table."""
        if not hasattr(self, "training_") or not table.gapped.any():
            return []
        needed = table.levels[:, self._needed_items()].reshape(len(table), -1)
        return self.training_.find_platforms(table, needed.min(axis=1) == 0)

    def _narrow(self, row: Rankings, others: Rankings) -> tuple[Self, Rankings, Rankings]:
        """The model that answers for one row among others, and them all on its items."""
        if not any(
            rows[0] == 0 for rows in self._find_platforms(Rankings.concatenate([row, others]))
        ):
            return self, row, others
        columns = self._check_overlap(row.levels[0] > 0)
        return self._refit(columns), take_items(row, columns), take_items(others, columns)

    def _answer(self, table: Rankings) -> Array:
        outputs = self._predict_outputs(table)
        return self.seen_.overwrite(table.levels, outputs) if self.seen_ else outputs

    def _predict_outputs(self, table: Rankings) -> Array:
        parts = blocks(len(table), 2**21 / self._cost_of_row())
        with serial_blas():
            return np.concatenate(map_threads(lambda rows: self._outputs(table[rows]), parts))

    def _expansion(self) -> Any:
        """The model as a sum of kernel values, if it is one."""
        return None

    def _item_terms(self, table: Rankings) -> Array | None:
        """What each item adds to the outputs, (rows, items, outputs), if they are such a sum."""
        return None

    def _tunes_itself(self) -> bool:
        return True

    def _class_factors(self, targets: Array, weights: Array) -> Array | float:
        """What each row's weight is multiplied by."""
        return 1.0

    def _class_tilt(self, targets: Array, weights: Array) -> Array | float:
        """What those factors add to the outputs."""
        return 0.0

    def _calibrate(self, held_out: Array, data: Rows) -> tuple[float, Array]:
        """A slope and shifts that turn predictions of the targets into outputs."""
        return 1.0, np.zeros(1)

    def _to_means(self, outputs: Array) -> Array:
        """The expected targets."""
        return outputs

    def _to_outputs(self, means: Array) -> Array:
        return means

    def _is_directed(self) -> bool:
        return True

    def _refuse(self, table: Rankings) -> None:
        table.refuse_gaps(type(self).__name__, "RankingClassifier and RankingRegressor take gaps.")

    def _encode(self, y: Array, weights: Array) -> Array:
        raise NotImplementedError

    def _loss(self, outputs: Array, data: Rows) -> tuple[float, Array]:
        """The weighted mean loss, and its gradient in the outputs."""
        raise NotImplementedError

    def _learn(self, data: Rows) -> None:
        raise NotImplementedError

    def _outputs(self, table: Rankings) -> Array:
        raise NotImplementedError

    def _cost_of_row(self) -> int:
        """How many numbers predicting one row holds at once."""
        raise NotImplementedError

    def _check_state(self, lengths: Lengths) -> None:
        has_rows = hasattr(self, "training_")
        require(has_rows == (self.input == "scores"), "input does not match its fit")
        if has_rows:
            require(self.training_.targets_.shape[1] == lengths["o"], "its targets do not match")
        outputs = self._evaluate(check_rankings(np.arange(1, lengths["N"] + 1)[None]))
        require(outputs.shape == (1, lengths["o"]), "its outputs do not match")


def _for_sketch(table: Rankings) -> tuple[Array, Rankings]:
    """The first items' levels, which tell rows apart as well as all do, and in no time."""
    levels = table.levels[:, :256]
    return levels, Rankings.from_levels(levels)
