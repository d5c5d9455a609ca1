"""Ranking tasks made from the tables that ship with scikit-learn. Nothing is downloaded."""

from typing import Any

import pandas as pd
from sklearn import datasets
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import Bunch

from permlearn._runtime.options import check_choice
from permlearn.rankings import from_scores


def load_label_ranking(name: str = "wine", *, return_X_y: bool = False) -> Any:
    """Real features, with **model-labelled** rankings of the classes.

    Each row's classes are ordered by their probability under a naive Bayes model of the whole
    table, as in the classic label-ranking benchmarks. Nobody gave these rankings.

    Parameters
    ----------
    name : {"digits", "wine", "iris"}
        The scikit-learn table that the features come from.
    return_X_y : bool
        Return the two frames ``(features, ranks)`` instead of a ``Bunch``.

    Returns
    -------
    Bunch or tuple
        The features as ``data`` and the ranks as ``target``, with a description in
        ``DESCR``; or just those two if ``return_X_y``.

    See Also
    --------
    fetch_label_ranking : The published benchmarks, from OpenML.

    Examples
    --------
    >>> X, ranks = load_label_ranking("iris", return_X_y=True)
    >>> list(ranks.columns), ranks.shape
    (['setosa', 'versicolor', 'virginica'], (150, 3))
    """
    source = getattr(datasets, f"load_{check_choice('name', name, ('digits', 'wine', 'iris'))}")(
        as_frame=True
    )
    # Pixels that are constant within a class would otherwise decide everything.
    model = GaussianNB(var_smoothing=1e-2 if name == "digits" else 1e-9).fit(
        source.data, source.target
    )
    classes = [str(label) for label in source.target_names]
    ranks = from_scores(pd.DataFrame(model.predict_joint_log_proba(source.data), columns=classes))
    how = "The rankings are model-labelled: the classes, ordered by naive Bayes probability."
    return as_result(source.data, ranks, f"{how}\n\n{source.DESCR}", return_X_y)


def load_rank_inputs(name: str = "breast_cancer", *, return_X_y: bool = False) -> Any:
    """Rankings as input, with a real diagnosis as the target.

    The 30 measurements of each tumour are standardised over all tumours, and then ranked within
    the tumour, the most unusually large first.

    Parameters
    ----------
    name : {"breast_cancer"}
        The scikit-learn table that the rankings are made from.
    return_X_y : bool
        Return the pair ``(ranks, diagnosis)`` instead of a ``Bunch``.

    Returns
    -------
    Bunch or tuple
        The ranks as ``data`` and the diagnosis as ``target``, with a description in
        ``DESCR``; or just those two if ``return_X_y``.

    See Also
    --------
    load_label_ranking : Rankings as the output.

    Examples
    --------
    >>> ranks, diagnosis = load_rank_inputs(return_X_y=True)
    >>> ranks.shape, sorted(set(diagnosis))
    ((569, 30), ['benign', 'malignant'])
    """
    check_choice("name", name, ("breast_cancer",))
    source = datasets.load_breast_cancer(as_frame=True)
    ranks = from_scores((source.data - source.data.mean()) / source.data.std())
    diagnosis = pd.Series(source.target_names[source.target], name="diagnosis")
    how = "Each row ranks one tumour's standardised measurements, largest first."
    return as_result(ranks, diagnosis, f"{how}\n\n{source.DESCR}", return_X_y)


def as_result(data: pd.DataFrame, target: Any, description: str, return_X_y: bool) -> Any:
    return (data, target) if return_X_y else Bunch(data=data, target=target, DESCR=description)
