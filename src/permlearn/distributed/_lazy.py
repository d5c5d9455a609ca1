"""Results that stay on the cluster: Gram matrices and predictions."""

from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from permlearn._learning.ranker import RankingsOutput
from permlearn._learning.routing import final_estimator
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import check_choice, check_count
from permlearn._runtime.threads import run_alone
from permlearn.exceptions import InputError
from permlearn.kernels import RankingKernel
from permlearn.label_ranking import ItemRanker
from permlearn.models import Mixture
from permlearn.rankings import RankingData, extract_values, match_names, settle_gaps

_METHODS = ("predict", "decision_function", "score_samples", "transform")
_PARTITION_ROWS = 20_000


def gram_matrix(kernel: RankingKernel, X: Table, Y: Table = None, *, chunk_rows: int = 2048) -> Any:
    """Give ``kernel(X, Y)`` as a lazy Dask array of square chunks.

    Each task receives two blocks of rankings; a chunk stays where it was computed until asked for.

    Parameters
    ----------
    kernel : RankingKernel
        A kernel from `permlearn.kernels`.
    X : array, frame, Dask array or Dask frame of shape (n_rows, n_items)
        The rankings that make the rows of the matrix.
    Y : array, frame, Dask array or Dask frame of shape (n_columns, n_items), optional
        The rankings that make its columns. The default is ``X``.
    chunk_rows : int, default=2048
        The side of each chunk.

    Returns
    -------
    Dask array of shape (n_rows, n_columns)
        The Gram matrix, of which nothing is computed yet.

    Examples
    --------
    >>> from permlearn.kernels import KendallKernel
    >>> gram_matrix(KendallKernel(), [[1, 2, 3], [3, 2, 1]]).compute()
    array([[ 1., -1.],
           [-1.,  1.]])
    """
    size = check_count("chunk_rows", chunk_rows)
    x, names = _as_blocks(kernel, X, size)
    y, theirs = (x, names) if Y is None else _as_blocks(kernel, Y, size)
    if names is not None and theirs is not None and names != theirs:
        y = y[:, match_names(theirs, names)].rechunk({1: -1})
    if x.shape[1] != y.shape[1]:
        raise InputError(f"X ranks {x.shape[1]} items and Y {y.shape[1]}.", "Give both the same.")
    meta = np.empty((0, 0))
    return da.blockwise(_tile, "ij", x, "ik", y, "jk", kernel=kernel, concatenate=True, meta=meta)


def _as_blocks(kernel: RankingKernel, ranks: Table, size: int) -> tuple[Any, Any]:
    names = None
    if isinstance(ranks, dd.DataFrame):
        names, ranks = tuple(ranks.columns), ranks.astype(float).to_dask_array(lengths=True)
    elif not isinstance(ranks, da.Array):
        kernel._check(ranks)  # Here a message can give the row's number in the whole table.
        ranks, names = extract_values(ranks, "ranks")
        ranks = np.atleast_2d(ranks)
    if ranks.ndim != 2:
        raise InputError(f"Expected a 2D array of ranks, got shape {ranks.shape}.")
    return da.asarray(ranks).rechunk((size, -1)), names


def _tile(x: Array, y: Array, kernel: RankingKernel) -> Array:
    return run_alone(kernel, x, y)


def predict(estimator: Any, X: Any, method: str = "predict") -> Any:
    """Apply a fitted estimator to each partition, lazily.

    The model crosses the network once for each worker, and the rows stay where they are.

    Parameters
    ----------
    estimator : estimator
        A fitted estimator or model.
    X : Dask frame, Dask array or RankingData
        The rows to predict for, with the columns that the estimator was fitted on. Of what
        `permlearn.read_rankings` returns, a ranker gets the features and any other the rankings.
        For an `ItemRanker`, a frame is first shuffled so that each id is whole, and keeps its
        index.
    method : str, default="predict"
        ``"predict"``, or another method that gives one answer a row, such as ``"predict_proba"``.

    Returns
    -------
    Dask frame, series or array
        A frame gives a frame or a series, with a label ranker's items as its columns. An array
        gives an array, and so does any answer with more than two axes.

    Examples
    --------
    >>> from permlearn.models import PlackettLuce
    >>> model = PlackettLuce().fit([[1, 2], [2, 1]])
    >>> np.exp(predict(model, da.from_array([[1, 2]]), "score_samples").compute())
    array([0.5])
    """
    check_choice("method", method, [name for name in dir(estimator) if name.startswith(_METHODS)])
    if isinstance(X, RankingData):
        X = _as_partitions(X, estimator)
    if isinstance(ranker := final_estimator(estimator), ItemRanker):
        X = _gather_sets(X, ranker.id_column if ranker is not estimator else ranker.id_columns_)
    if isinstance(X, da.Array):
        X = X.rechunk({1: -1})
        rows, parts = X.chunks[0], X.to_delayed().ravel().tolist()
        first = X.blocks[int(np.argmax(np.nan_to_num(rows, nan=1) > 0))][:1].compute()
    elif isinstance(X, dd.DataFrame):
        rows, parts = (np.nan,) * X.npartitions, X.to_delayed()
        heads = (
            X.get_partition(n).map_partitions(pd.DataFrame.head, 1).compute()
            for n in range(X.npartitions)
        )
        first = next((head for head in heads if len(head)), X._meta)
    else:
        raise InputError(
            f"X must be a Dask frame or array, not {type(X).__name__}. Call the estimator itself."
        )
    empty = np.asarray(getattr(estimator, method)(first))[:0]
    model = dask.delayed(estimator, traverse=False)
    answers = [dask.delayed(_answer)(model, method, part, empty) for part in parts]
    if isinstance(X, da.Array) or empty.ndim > 2:
        shapes = ((count, *empty.shape[1:]) for count in rows)
        pieces = [
            da.from_delayed(a, shape, meta=empty) for a, shape in zip(answers, shapes, strict=True)
        ]
        return da.concatenate(pieces)
    columns = getattr(estimator, "classes_", getattr(estimator, "item_names_", None))
    if method == "transform" or isinstance(estimator, Mixture):
        columns = None
    labelled = [
        dask.delayed(_label)(a, part, columns) for a, part in zip(answers, parts, strict=True)
    ]
    return dd.from_delayed(labelled, _label(empty, first[:0], columns), verify_meta=False)


def _as_partitions(data: RankingData, estimator: Any) -> Any:
    if isinstance(estimator, ItemRanker):
        frame = estimator._as_fitted(data)
    elif isinstance(final_estimator(estimator), RankingsOutput):
        frame = data._require_predictors()
    else:
        settle_gaps(data)  # It asks, if what they mean is unknown.
        frame = data.ranks
        if getattr(final_estimator(estimator), "input", None) == "scores":
            frame = -frame  # Such a model puts the highest value first.
    return dd.from_pandas(frame, chunksize=_PARTITION_ROWS, sort=False)


def _gather_sets(X: Any, ids: Any) -> Any:
    """The same lines, with all those of an id in one partition."""
    if not isinstance(X, dd.DataFrame):
        raise InputError("An ItemRanker needs a Dask frame.", "Convert X with its id as a column.")
    return X.shuffle(ids, shuffle_method="tasks")


def _answer(estimator: Any, method: str, rows: Any, empty: Array) -> Array:
    return np.asarray(run_alone(getattr(estimator, method), rows)) if len(rows) else empty


def _label(values: Array, rows: pd.DataFrame, columns: Any) -> Any:
    if values.ndim == 1:
        return pd.Series(values, rows.index)
    return pd.DataFrame(values, rows.index, None if columns is None else list(columns))
