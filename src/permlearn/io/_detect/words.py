"""What a header's words say of its column. Each pattern matches the whole of `Column.words`.

The shape of a table decides wherever it can. Words break its ties, and tell which way is better.
"""

import re

from permlearn.io._table.cells import plain_words

_NUMBER = r"( ?(id|no|nr|num|number|code|name|index|idx))?"
_PEOPLE = (
    "respondent|participant|person|individual|user|voter|judge|worker|rater|annotator|assessor"
    "|reviewer|evaluator|panell?ist|taster"
)

#: What is ranked.
names_items = re.compile(
    r"(item|alt|alternative|option|candidate|product|brand|model|system|method|algo(rithm)?|solver"
    r"|classifier|estimator|variety|cultivar|gen(otype)?|treatment|driver|rider|horse|runner"
    rf"|athlete|player|team|university|doc(ument)?){_NUMBER}"
).fullmatch
#: Who or what ranks, in a way that relates all its rankings.
names_judges = re.compile(rf"({_PEOPLE}|prompt){_NUMBER}|id|uuid").fullmatch
#: The occasion of one ranking.
names_occasions = re.compile(
    rf"({_PEOPLE}|ballot|task|data ?set|benchmark|instance|problem|query|question|metric|measure"
    rf"|site|loc(ation)?|env(ironment)?|year|season|round|race|event|session|set){_NUMBER}|q?id"
).fullmatch
#: One of several repeats of an occasion.
names_replicates = re.compile(
    rf"((random|cv) )?(rep|replicate|repeat|repetition|resample|seed|fold|run|block){_NUMBER}"
).fullmatch
names_positions = re.compile(
    r"((final|finish|finishing|world|overall) )?(rank|ranking|position|pos|place)( order)?|finish"
).fullmatch
names_choices = re.compile(
    r"(is )?(choice|chosen|selected|picked|won|win|winner|response|best|most)"
).fullmatch
#: A value that could be a position or a score.
names_results = re.compile(r"result|value|outcome").fullmatch
#: A column that says of each task which way is better: in words, or by yes and no.
names_direction = re.compile(
    r"((metric|optimi[sz]ation) )?(direction|goal|objective|sense|mode)|better"
).fullmatch
asks_if_higher = re.compile(r"(higher|greater|larger|bigger) (is )?better|maximi[sz]e").fullmatch
asks_if_lower = re.compile(r"(lower|less|smaller) (is )?better|minimi[sz]e").fullmatch
names_status = re.compile(r"(.* |run)?status").fullmatch
names_summary = re.compile(
    r"(grand )?totals?|sum|(average|avg|mean|median|overall)( rank| score)?"
).fullmatch
names_ids = re.compile(r"(.* )?(id|uuid|guid)|id .*|unnamed( \d+)?|index( level \d+)?").fullmatch

# Measures that are always better one way; and those that usually are, though not in golf.
_HIGHER = re.compile(
    r"\b(accuracy|acc|auc|auroc|f1|ndcg|bleu|yield|votes|reward|liking|relevance)\b"
)
_LOWER = re.compile(
    r"\b(errors?|err|(log)?loss|r?mse|mae|s?mape|brier|perplexity|ppl|wer|fid|regret|run ?time"
    r"|latency|par10|cer|ter|lpips|rmsle|crps|nll)\b"
)
_USUALLY_HIGHER = re.compile(r"\b(scores?|points|pts|ratings?)\b")
_USUALLY_LOWER = re.compile(r"\b(time(?! series)|seconds|ms|duration|cost)\b")
_ARROWS = {
    True: re.compile(r"[↑⬆▲]|\\uparrow|(higher|larger) is better", re.I),
    False: re.compile(r"[↓⬇▼]|\\downarrow|(lower|smaller) is better", re.I),
}


def marked_direction(name: str) -> bool | None:
    """Whether higher is better, if an arrow or a remark in the header says."""
    found = [is_higher for is_higher, mark in _ARROWS.items() if mark.search(name)]
    return found[0] if len(found) == 1 else None


def sure_direction(name: str) -> bool | None:
    """Whether higher is better, if the header is marked or names a measure with one direction."""
    marked = marked_direction(name)
    return _direction(name, _HIGHER, _LOWER) if marked is None else marked


def likely_direction(name: str) -> bool | None:
    """The same, or else the usual direction of such words as "score" and "time"."""
    sure = sure_direction(name)
    return _direction(name, _USUALLY_HIGHER, _USUALLY_LOWER) if sure is None else sure


def _direction(name: str, higher: re.Pattern[str], lower: re.Pattern[str]) -> bool | None:
    words = plain_words(name)
    is_higher = bool(higher.search(words))
    return is_higher if is_higher != bool(lower.search(words)) else None
