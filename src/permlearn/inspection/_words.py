"""Which words make an item ranker favour a line."""

from typing import Any

import numpy as np
import pandas as pd

from permlearn._learning.features import category_labels
from permlearn._learning.words import split_words
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.options import check_count
from permlearn._runtime.threads import blocks
from permlearn.exceptions import InputError
from permlearn.inspection._lines import LineProbe, ranks_lines

_LINES_A_WORD = 20


def word_effects(
    ranker: Any, X: Table, *, max_words: int = 500, random_state: Seed = None
) -> pd.DataFrame:
    """Measure how much each word of the items' texts raises a line's chance of being first.

    A word is taken out of up to 20 of the lines that have it, one at a time. So its effect holds
    whatever the word does by itself, and whatever it does by matching the set's own text.

    Parameters
    ----------
    ranker : ItemRanker or pipeline
        The fitted model.
    X : data frame or RankingData
        A long table.
    max_words : int
        How many of the commonest words of each column are tried.
    random_state : int or generator, optional
        Seeds the choice of the lines.

    Returns
    -------
    DataFrame
        A row for each ``feature`` and ``word``, the largest effect first; it is empty if the items
        have no text. ``effect`` is the mean gain in a line's log-odds of being first, and ``lines``
        counts the lines of X that have the word.

    See Also
    --------
    feature_importance : Whether the text helps at all.

    Examples
    --------
    >>> from permlearn import ItemRanker
    >>> titles = [f"{kind} room number {n}" for n in range(60) for kind in ("quiet", "hot", "dark")]
    >>> table = pd.DataFrame({"id": np.arange(180) // 3, "title": titles})
    >>> ranker = ItemRanker(regressor="linear").fit(table, [1, 0, 0] * 60)
    >>> word_effects(ranker, table)["effect"].idxmax()
    ('title', 'quiet')
    """
    if not ranks_lines(ranker):
        raise InputError(
            f"This explains an ItemRanker, and not a {type(ranker).__name__}.", "Use explain."
        )
    probe = LineProbe(ranker, X)
    rng = make_generator(random_state)
    most = check_count("max_words", max_words)
    lines = rng.permutation(np.flatnonzero(probe.sizes[probe.lines.sets] > 1))
    found = list_words(probe, lines)
    by_word = found.groupby(["feature", "word"], sort=False)
    counts = by_word.size().sort_values(ascending=False, kind="stable")
    counts = counts.groupby(level="feature").head(most)
    tried = by_word.head(_LINES_A_WORD).merge(counts.reset_index(name="lines"))
    effects = tried.assign(effect=leave_words_out(probe, tried)).groupby(["feature", "word"])
    table = effects.agg(effect=("effect", "mean"), lines=("lines", "first"))
    return table.sort_values("effect", key=np.abs, ascending=False, kind="stable")


def list_words(probe: LineProbe, lines: Array) -> pd.DataFrame:
    """A row for each of these lines, each of its columns of text and each word in it."""
    parts = [pd.DataFrame({"line": lines[:0], "feature": [], "word": []})]
    for name in filter(probe.describes_items, probe.text_columns):
        codes, texts = pd.factorize(category_labels(probe.frame[name].iloc[lines]))
        words = pd.Series([list(dict.fromkeys(split_words(text))) for text in texts]).take(codes)
        own = pd.DataFrame({"line": lines, "feature": name, "word": words.to_numpy()})
        parts.append(own.explode("word").dropna())
    return pd.concat(parts[1:] or parts, ignore_index=True)


def leave_words_out(probe: LineProbe, tried: pd.DataFrame) -> Array:
    """For each row of `list_words`, the log-odds of first place that its line owes to its word."""
    effects = np.zeros(len(tried))
    for rows in blocks(len(tried), 2**17 / probe.sizes.mean()):
        part = tried.iloc[rows]
        lines = part["line"].to_numpy()
        table, copies, sources = probe.copy_sets(probe.lines.sets[lines])
        targets = np.flatnonzero(sources == lines[copies])
        effects[rows] = _log_odds(probe.utilities(table), copies, targets)
        for name, own in part.reset_index(drop=True).groupby("feature"):
            texts = table[name].to_numpy(object, copy=True)
            for at, word in zip(targets[own.index], own["word"], strict=True):
                # The full stop keeps the text apart from the others, in case it names the item.
                texts[at] = " ".join(kept for kept in split_words(texts[at]) if kept != word) + " ."
            table[name] = texts
        effects[rows] -= _log_odds(probe.utilities(table), copies, targets)
    return effects


def _log_odds(utilities: Array, sets: Array, targets: Array) -> Array:
    others = utilities.copy()
    others[targets] = -np.inf
    starts = np.flatnonzero(np.diff(sets, prepend=-1))
    return utilities[targets] - np.logaddexp.reduceat(others, starts)
