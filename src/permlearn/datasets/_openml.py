"""The label-ranking benchmarks on OpenML."""

import re
from typing import Any

from sklearn import datasets

from permlearn._runtime.options import check_choice
from permlearn.datasets._bundled import as_result
from permlearn.exceptions import InputError
from permlearn.io import rank_evidence
from permlearn.rankings import check_rankings, extract_values, wrap_like

_IDS = {"authorship": 42834, "iris": 42851, "vowel": 42865}


def fetch_label_ranking(name: str | int, *, return_X_y: bool = False, **options: Any) -> Any:
    """Download a label-ranking data set through scikit-learn's ``fetch_openml``.

    The ids behind the names match scikit-lr's table of these data sets. A data set whose targets
    are not ranks is refused.

    Parameters
    ----------
    name : {"authorship", "iris", "vowel"}, or an OpenML data id
        The data set.
    return_X_y : bool
        Return the two frames ``(features, ranks)`` instead of a ``Bunch``.
    **options
        For ``fetch_openml``, such as ``data_home``.

    Returns
    -------
    Bunch or tuple
        The features as ``data`` and the ranks as ``target``, with a description in
        ``DESCR``; or just those two if ``return_X_y``.

    See Also
    --------
    load_label_ranking : Examples that need no download.
    """
    data_id = (
        name if isinstance(name, int) else _IDS[check_choice("name, unless an id,", name, _IDS)]
    )
    source = datasets.fetch_openml(data_id=data_id, as_frame=True, **options)
    items = list(source.target_names)
    if len(items) < 2:
        items = [column for column in source.frame if re.fullmatch(r"L\d+", column)]
    targets = source.frame[items]
    if (
        len(items) < 2
        or not rank_evidence(extract_values(targets, "ranks")[0].astype(float)).is_ranks
    ):
        raise InputError(f"OpenML data set {data_id} has no columns of ranks.", "Check the id.")
    ranks = wrap_like(check_rankings(targets).to_ranks(), targets)
    return as_result(source.frame.drop(columns=items), ranks, source.DESCR, return_X_y)
