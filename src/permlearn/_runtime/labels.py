"""Long names as short labels, which keep the part that tells them apart."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import takewhile
from typing import Any

# Where a question ends and its option begins, as in "Which do you use? - Bus".
_BREAK = re.compile(r"\s[-–—|]\s|[?？：]\s*|[:.]\s|\s*\[|\s\(")
_GAP = re.compile(r"[\s_/]")
_NUMBERING = re.compile(r"^[A-Z]{0,2}\d+[a-z]?[.):]\s+")
# Less shared wording than this is likelier to be part of the names.
_LEAST_SHARED = 20
_LONG = 40


def one_line(name: Any) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())


def split_shared(texts: list[str]) -> tuple[str, list[str]]:
    """The wording that all the texts share, with … for the part that differs; and those parts."""
    start, is_whole = _shared_start(texts)
    rests = [text[start:] for text in texts]
    end = _shared_end(rests)
    parts = [rest[: len(rest) - end].strip(" -–—:,") for rest in rests]
    head = texts[0][:start].rstrip()
    is_open = head.count("[") + head.count("(") > head.count("]") + head.count(")")
    if is_open and not end and all(part.endswith(("]", ")")) for part in parts):
        parts = [part[:-1] for part in parts]
    if not (start or end) or not all(parts) or len(set(parts)) < len(set(texts)):
        return "", texts
    shared = head.rstrip(" -–—|:[(")
    if end:
        return f"{shared} … {texts[0][-end:].strip()}".strip(), parts
    return shared if is_whole else shared + " …", parts


def short_labels(names: Iterable[Any], width: int, taken: Collection[str] = ()) -> list[str]:
    """Labels of about ``width`` characters at most. Names that differ get labels that differ.

    Long names first lose the wording that they share with others, unless what remains would be
    ambiguous or is ``taken``. Only then are they cut.
    """
    texts = [one_line(name) for name in names]
    stems, labels = _split_families(list(dict.fromkeys(texts)), min(width, _LONG))
    counts = Counter([*labels.values(), *taken])
    unclear = {stems[text] for text in stems if counts[labels[text]] > 1}
    distinct = sorted(set(stems.values())) if unclear else []
    short_stems = dict(zip(distinct, _cut_apart(distinct, width // 2), strict=True))
    for text, stem in stems.items():
        if stem in unclear:
            labels[text] = f"{short_stems[stem]}: {labels[text]}"
    if len(set(labels.values())) < len(labels):
        labels = {text: text for text in labels}
    cut = dict(zip(labels, _cut_apart(list(labels.values()), width), strict=True))
    return [cut[text] for text in texts]


def cut_labels(names: Iterable[Any], width: int) -> list[str]:
    """Like `short_labels`, for names that mean nothing without the wording that they share."""
    texts = [one_line(name) for name in names]
    distinct = list(dict.fromkeys(texts))
    cut = dict(zip(distinct, _cut_apart(distinct, width), strict=True))
    return [cut[text] for text in texts]


def _split_families(texts: list[str], long: int) -> tuple[dict[str, str], dict[str, str]]:
    """The shared wording of each text that has some, and what remains of every text."""
    plain = {text: _NUMBERING.sub("", text) for text in texts}
    families: list[list[str]] = []
    for text in sorted(texts, key=plain.__getitem__):
        if families and _shared_start([plain[families[-1][-1]], plain[text]])[0]:
            families[-1].append(text)
        else:
            families.append([text])
    stems = {}
    rests = {text: text for text in texts}
    for family in families:
        own = [plain[text] for text in family]
        if len(set(own)) < max(len(own), 2) or max(map(len, family)) <= long:
            continue
        stem, parts = split_shared(own)
        if stem:
            inner_stems, inner_rests = _split_families(parts, long)
            for text, part in zip(family, parts, strict=True):
                stems[text] = inner_stems.get(part, stem)
                rests[text] = inner_rests[part]
    return stems, rests


def _common_start(texts: list[str]) -> str:
    pairs = zip(min(texts), max(texts), strict=False)
    return "".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _shared_start(texts: list[str]) -> tuple[int, bool]:
    """How many characters the texts begin with in common, and whether those are a whole phrase."""
    common = _common_start(texts)
    if len(common) < _LEAST_SHARED:
        return 0, False
    phrase = max((found.end() for found in _BREAK.finditer(common)), default=0)
    if phrase >= _LEAST_SHARED > len(common) - phrase:
        return phrase, True
    # Chinese and Japanese have no spaces, and can be cut anywhere.
    anywhere = 0 if common.isascii() else len(common)
    words = max((found.end() for found in _GAP.finditer(common)), default=anywhere)
    return words if words >= _LEAST_SHARED else 0, False


def _shared_end(texts: list[str]) -> int:
    common = _common_start([text[::-1] for text in texts])
    words = max((found.end() for found in _GAP.finditer(common)), default=0)
    return words if words >= _LEAST_SHARED else 0


def _cut_apart(texts: list[str], width: int) -> list[str]:
    """Distinct texts, cut in the middle; or where that makes them equal, where they differ."""
    labels = [_cut(text, width) for text in texts]
    alike: dict[str, list[int]] = {}
    for number, label in enumerate(labels):
        alike.setdefault(label, []).append(number)
    for numbers in alike.values():
        if len(numbers) > 1:
            common = _common_start([texts[number] for number in numbers])
            word = max((found.end() for found in _GAP.finditer(common)), default=0)
            start = max(word, len(common) - width // 4)
            rests = [texts[number][start:] for number in numbers]
            if start:
                rests = ["…" + rest for rest in _cut_apart(rests, width - 1)]
            for number, rest in zip(numbers, rests, strict=True):
                labels[number] = rest
    counts = Counter(labels)
    return [
        label if counts[label] == 1 else text for label, text in zip(labels, texts, strict=True)
    ]


def _cut(text: str, width: int) -> str:
    """The start and the end, in whole words where they are short enough."""
    if len(text) <= width:
        return text
    head = text[: width // 2 + 1]
    head = head.rpartition(" ")[0] if " " in head[width // 4 :] else head[:-1]
    tail = text[len(text) - max(width - len(head), 2) :]
    tail = tail.partition(" ")[2] if " " in tail[:-4] else tail[1:]
    return f"{head}…{tail}"
