"""One self-contained HTML page about a set of rankings, for readers who are not specialists."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from permlearn import plot
from permlearn._runtime.arrays import Seed, Table, make_generator
from permlearn._runtime.clock import now
from permlearn._runtime.files import atomic_write
from permlearn._runtime.messages import message_of
from permlearn._runtime.options import warn
from permlearn._runtime.threads import run_until
from permlearn.aggregation import consensus, swaps_in_words
from permlearn.exceptions import ApproximationWarning, DataWarning, NotOptimalWarning
from permlearn.ordering import RAISE_TIME_LIMIT, check_time_limit
from permlearn.rankings import check_rankings, check_voters, check_weights, is_sparse
from permlearn.report import _findings
from permlearn.stats import position_intervals

# However short the limit, the later parts get this long, which is all that a small file needs.
_LEAST_SECONDS = 2.0


def write_report(
    ranks: Table,
    path: str | os.PathLike[str],
    *,
    sample_weight: Any = None,
    weight_kind: str = "count",
    by: Any = None,
    title: str = "Rankings",
    description: str = "",
    time_limit: float | None = 30,
    random_state: Seed = 0,
) -> None:
    """Write the consensus, the figures and the clusters of a set of rankings as one HTML file.

    The page loads nothing from elsewhere and runs no script. Any warning that the analysis gives is
    printed on it too.

    Parameters
    ----------
    ranks : array or frame of shape (n_rows, n_items)
        The rankings, which may have ties and gaps.
    path : str or path
        The file to write. An existing file is replaced only once the page is complete.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.
    weight_kind : {"count", "survey"}, default="count"
        Whether the weights count voters, or are sampling weights of one respondent each.
    by : array of shape (n_rows,), optional
        A label for each row. The page then tests whether these groups, of which there may be two
        to ten, rank differently.
    title : str, default="Rankings"
        The heading of the page, as plain text.
    description : str, optional
        Plain text for the notes at the foot of the page.
    time_limit : float or None, default=30
        Seconds for the whole analysis. The consensus and its intervals get up to a third each.
        Later parts that do not finish in time are left out, and the page names them.
    random_state : int, generator or None, default=0
        Seeds the resampling, the clusters and the tests.

    See Also
    --------
    permlearn.plot : The page's figures, one at a time.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        page = _analyse(
            ranks, sample_weight, weight_kind, by, time_limit, make_generator(random_state)
        )
    ours = (ApproximationWarning, DataWarning, NotOptimalWarning)
    notes = {message_of(note.message): note.category for note in caught if note.category in ours}
    source = files("permlearn.report").joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        source
    )
    html = template.render(page, title=title, description=description, notes=list(notes))
    with atomic_write(path) as stream:
        stream.write(html.encode())
    for note in notes.items():
        warn(*note)


def _analyse(
    ranks: Table,
    sample_weight: Any,
    weight_kind: str,
    by: Any,
    time_limit: float | None,
    rng: np.random.Generator,
) -> dict[str, Any]:
    start, seconds = now(), check_time_limit(time_limit)
    table = check_rankings(ranks, directed=True)
    weights = check_weights(sample_weight, len(table))
    check_voters(weights, weight_kind)
    if weight_kind == "survey":
        weights /= weights[weights > 0].mean()
    labels = None if by is None else _findings.check_groups(by, weights)
    result = consensus(table, "kemeny", weights, seconds / 3)
    intervals = position_intervals(
        table, "kemeny", weights, weight_kind=weight_kind, time_limit=seconds / 3, random_state=rng
    )
    deadline, left_out = start + max(1.25 * seconds, _LEAST_SECONDS), []

    def in_time(name: str, part: Callable[..., Any], *args: Any, **options: Any) -> Any:
        if (found := run_until(lambda: now() > deadline, lambda: [part(*args, **options)])) is None:
            left_out.append(name)
        return found and found[0]

    shown, order = min(table.n_items, _findings.MOST_ITEMS), result.order
    tall, votes = min(2.6 + 0.2 * table.n_items, 7.5), (table, weights)
    given = ranks if is_sparse(ranks) else table  # Sparse rows know what they left out.
    figures: dict[str, Any] = {
        "consensus": _draw(
            1.2 + 0.24 * shown, plot.consensus_intervals, result, intervals, top=shown
        )
    }
    groups = labels is not None and in_time(
        "the comparison of groups", _findings.describe_groups, *votes, labels, weight_kind, rng
    )
    figures["pairwise"] = in_time(
        "the head-to-head picture", _draw, tall, plot.pairwise_heatmap, *votes, order=order
    )
    figures["positions"] = in_time(
        "the picture of positions",
        _draw,
        tall - 0.8,
        plot.position_distribution,
        given,
        weights,
        order=order,
    )
    leading = _findings.leading_items(table, result.ranks)
    found = in_time("the clusters", _findings.find_clusters, leading, weights, rng)
    clusters, membership = found or ([], None)
    colours = membership if labels is None else labels
    figures["map"] = in_time(
        "the map", _draw, 4.5, plot.kernel_map, *votes, groups=colours, random_state=rng
    )
    learned = colours is not None and in_time(
        "the weights of positions", _findings.learn_positions, *votes, colours, rng
    )
    figures["weights"] = learned and _draw(4.2, plot.position_weights, learned)
    if left_out:
        message = f"The time limit left no room for: {'; '.join(left_out)}. "
        warn(message + RAISE_TIME_LIMIT + " for a whole report.", ApproximationWarning)
    return {
        "voters": round(weights.sum()),
        "has_ties": table.tied.any(),
        "has_gaps": table.gapped.any(),
        "is_sampled": len(table) > _findings.MOST_ROWS,
        "most_rows": _findings.MOST_ROWS,
        "result": result,
        "shown": shown,
        "rows": [
            (result.ranks[i], table.item_names[i], intervals.lower[i], intervals.upper[i])
            for i in np.argsort(result.ranks)
        ],
        "clusters": clusters,
        "groups": groups,
        "grouping": getattr(by, "name", None) or "Group",
        "swaps": result.swappable and swaps_in_words(result.swappable),
        "figures": figures,
    }


def _draw(height: float, draw: Callable[..., Any], *args: Any, **options: Any) -> str:
    """A figure as the address of an SVG image, whose text the browser sets in its own fonts."""
    figure, stream = Figure((8, height), layout="constrained"), io.BytesIO()
    draw(*args, ax=figure.add_subplot(), **options)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "permlearn"}):
        figure.savefig(stream, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
