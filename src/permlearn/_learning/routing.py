"""Get weights, groups and time to the estimator at the end of any pipelines and searches."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from inspect import Parameter, signature
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from permlearn._runtime.arrays import Array
from permlearn.exceptions import InputError


def make_fitter(
    template: Any, sample_weight: Array | None, groups: Array | None, time: Array | None = None
) -> Callable[..., Any]:
    """A function of X, some rows' targets and those rows, which fits a clone to them.

    The last step gets the weights, and the groups and the time if it can use them. A search holds
    the groups out whole. Under metadata routing, any other step that asks for them gets them too.
    """
    *wrappers, last = _unwrap(template)
    has_search = any(map(_is_search, wrappers))
    metadata = {}
    if sample_weight is not None:
        _check_takes_weights(last)
        metadata["sample_weight"] = sample_weight
    if groups is not None and (has_search or _takes(last, "groups") or _asks_for(last, "groups")):
        metadata["groups"] = groups
    if time is not None and _takes(last, "time"):
        metadata["time"] = time
    is_routed = get_config()["enable_metadata_routing"]
    is_routed = is_routed and (sample_weight is None or _asks_for(template, "sample_weight"))
    # Without routing, a search would keep the groups for its splitter alone.
    is_routed = is_routed or (has_search and bool(metadata))
    prefix = "" if is_routed else "".join(f"{s.steps[-1][0]}__" for s in wrappers if _is_chain(s))

    def fit(X: Any, y: Any, rows: Array, **others: Any) -> Any:
        options = {name: values[rows] for name, values in metadata.items()}
        if "groups" in options and not np.ptp(options["groups"]):
            del options["groups"]
        X = X if X is None or len(rows) == np.shape(X)[0] else _safe_indexing(X, rows)
        with config_context(enable_metadata_routing=is_routed):
            model = clone(template)
            if is_routed and wrappers:
                _make_requests(model, options)
            if has_search and options:
                _route_through_searches(model, options)
            return model.fit(
                X, y, **{prefix + name: value for name, value in options.items()}, **others
            )

    return fit


def final_estimator(estimator: Any) -> Any:
    """The estimator within any pipelines and searches."""
    *_, last = _unwrap(estimator)
    return last


def _is_chain(estimator: Any) -> bool:
    return isinstance(estimator, Pipeline)


def _is_search(estimator: Any) -> bool:
    return all(hasattr(estimator, name) for name in ("estimator", "cv", "scoring", "refit"))


def _unwrap(estimator: Any) -> Iterator[Any]:
    """The pipelines and searches from the outside in, and then the estimator that they hold."""
    yield estimator
    if _is_chain(estimator) or _is_search(estimator):
        yield from _unwrap(estimator[-1] if _is_chain(estimator) else estimator.estimator)


def _make_requests(model: Any, options: dict[str, Array]) -> None:
    """Where a step has not said what it wants, the last one gets all and the others nothing."""
    last = final_estimator(model)
    for part in (model, *model.get_params().values()):
        for name in options if hasattr(part, "set_fit_request") else ():
            if getattr(get_routing_for_object(part), "fit", None) and _is_unset(part, name):
                part.set_fit_request(**{name: part is last})


def _route_through_searches(model: Any, options: dict[str, Array]) -> None:
    """Have each search hold out whole groups, and weigh its scores."""
    *wrappers, last = _unwrap(model)
    is_scored_by_weight = "sample_weight" in signature(last.score).parameters
    if "sample_weight" in options and is_scored_by_weight:
        last.set_score_request(sample_weight=True)
    for search in filter(_is_search, wrappers):
        if "groups" in options and (search.cv is None or isinstance(search.cv, Integral)):
            search.cv = GroupKFold(min(search.cv or 5, len(np.unique(options["groups"]))))
        if "sample_weight" in options and (search.scoring is not None or is_scored_by_weight):
            search.scoring = _weigh_scorers(search.scoring or check_scoring(search.estimator))
    if "groups" in options and not _asks_for(model, "groups"):
        del options["groups"]


def _is_unset(estimator: Any, name: str) -> bool:
    return get_routing_for_object(estimator).fit.requests.get(name, False) is None


def _weigh_scorers(scoring: Any) -> Any:
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {name: _weigh_scorers(one) for name, one in scoring.items()}
    scorer = deepcopy(get_scorer(scoring))
    can_ask = hasattr(scorer, "set_score_request")
    return scorer.set_score_request(sample_weight=True) if can_ask else scorer


def _takes(estimator: Any, name: str) -> bool:
    return has_fit_parameter(estimator, name)


def _asks_for(estimator: Any, name: str) -> bool:
    return bool(get_routing_for_object(estimator).consumes("fit", [name]))


def _check_takes_weights(estimator: Any) -> None:
    parameters = signature(estimator.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in parameters):
        raise InputError(
            f"{type(estimator).__name__} takes no sample_weight.",
            "Use a regressor that does, such as any built-in one, or repeat the rows.",
        )
