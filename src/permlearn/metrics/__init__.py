"""Distances, correlations, scores and scikit-learn scorers.

Two sets of rankings are compared row by row; a single ranking is compared with every row. Frames
are aligned by item name. Only the items that both rankings rank take part. Either side may be
`SparseRankings`, which stay sparse except in the three weighted correlations and `regret`.
"""

from permlearn.metrics._choice import first_place_loss, regret, top_k_hit_rate
from permlearn.metrics._distances import (
    cayley_distance,
    count_exchanges,
    count_moves,
    footrule_distance,
    spearman_distance,
    ulam_distance,
)
from permlearn.metrics._paired import mean_where_defined
from permlearn.metrics._rowwise import hamming_distance, kendall_distance, kendall_tau, tau_x
from permlearn.metrics._scorers import (
    kendall_tau_scorer,
    log_loss_scorer,
    make_ranking_scorer,
    ndcg_scorer,
    tau_x_scorer,
)
from permlearn.metrics._scores import kendall_tau_score, tau_x_score
from permlearn.metrics._top import ndcg, precision_at_k
from permlearn.metrics._weighted import kumar_vassilvitskii_tau, shieh_tau, vigna_tau

__all__ = [
    "cayley_distance",
    "footrule_distance",
    "hamming_distance",
    "kendall_distance",
    "kendall_tau",
    "kendall_tau_score",
    "kendall_tau_scorer",
    "kumar_vassilvitskii_tau",
    "log_loss_scorer",
    "make_ranking_scorer",
    "ndcg",
    "ndcg_scorer",
    "precision_at_k",
    "regret",
    "shieh_tau",
    "spearman_distance",
    "tau_x",
    "tau_x_score",
    "tau_x_scorer",
    "top_k_hit_rate",
    "ulam_distance",
    "vigna_tau",
]
