"""The order in which a questionnaire would list a question's answers."""

import re

from permlearn.rankings import natural_key

_POSITIVE = (
    "agree|satisfied|likely|important|happy|interested|confident|useful|helpful|familiar|"
    "concerned|easy|support|positive"
)
_NEGATIVE = rf"(dis|un|not )({_POSITIVE})|difficult|oppose|negative"
_MUCH = "strongly|very"
_UTTERLY = "extremely|completely|totally|not at all"
_A_LITTLE = "somewhat|slightly|fairly|quite|mostly|moderately|tend to|a little"

# Each scale gives its answers from the lowest to the highest.
_SCALES = [
    [
        rf"({_UTTERLY}) ({_NEGATIVE})|not at all ({_POSITIVE})",
        rf"({_MUCH}) ({_NEGATIVE})",
        _NEGATIVE,
        rf"({_A_LITTLE}) ({_NEGATIVE})|not (very|so) ({_POSITIVE})",
        "neither .*|neutral|undecided",
        rf"(slightly|a little) ({_POSITIVE})",
        rf"({_A_LITTLE}) ({_POSITIVE})",
        _POSITIVE,
        rf"({_MUCH}) ({_POSITIVE})",
        rf"({_UTTERLY}) ({_POSITIVE})",
    ],
    [
        "never",
        "rarely|seldom",
        "occasionally",
        "sometimes",
        "often",
        "very often|usually",
        "always",
    ],
    ["never", "less often", "yearly", "monthly", "weekly", "daily"],
    ["very (poor|bad)", "poor|bad", "fair|average", "good", "very good", "excellent"],
    ["very low", "low", "medium|middle|moderate", "high", "very high"],
]
_LOWEST_BAND = re.compile(r"(under|below|less than|up to|<) ?\D?\d", re.I)
_NO_ANSWER = re.compile(
    r"other\b.*|none of .*|(do not|don.t) know|not sure|prefer not to .*|not applicable", re.I
)
# More values than this are names or free text.
_MOST_ANSWERS = 30


def order_answers(answers: list[str]) -> list[str]:
    """Along their scale if they have one, and otherwise by name. "Other" and its like come last."""
    by_name = sorted(answers, key=natural_key)
    if len(answers) > _MOST_ANSWERS:
        return by_name
    for scale in _SCALES:
        places = [_find_place(answer, scale) for answer in by_name]
        if 2 * places.count(len(scale)) < len(places):
            return [by_name[at] for at in sorted(range(len(places)), key=places.__getitem__)]
    return sorted(
        by_name,
        key=lambda answer: (bool(_NO_ANSWER.fullmatch(answer)), not _LOWEST_BAND.match(answer)),
    )


def _find_place(answer: str, scale: list[str]) -> int:
    """An answer that is not on the scale comes after it."""
    places = (at for at, step in enumerate(scale) if re.fullmatch(step, answer, re.I))
    return next(places, len(scale))
