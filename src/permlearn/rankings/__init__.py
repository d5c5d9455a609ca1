"""The one representation of rankings, and the converters to and from it."""

from permlearn.rankings._algebra import check_paired, compose, inverse, order_to_ranks
from permlearn.rankings._concordance import (
    classify_pairs,
    classify_rows,
    count_concordant,
    count_untied_pairs,
)
from permlearn.rankings._convert import from_orders, from_scores, reverse, to_orders, unranked_last
from permlearn.rankings._data import RankingData
from permlearn.rankings._folds import deal_folds
from permlearn.rankings._frames import (
    extract_values,
    find_missing,
    label_columns,
    to_pandas,
    wrap_like,
)
from permlearn.rankings._graph import link_items, listed_pairs, warn_separate_groups
from permlearn.rankings._names import (
    by_name,
    check_names,
    match_names,
    name_array,
    natural_key,
    outside_largest,
)
from permlearn.rankings._observations import (
    Observations,
    centred_points,
    check_positions,
    choose_column,
    choose_weights,
    count_rankers,
    labels_are_groups,
    named_columns,
    observe,
    settle_gaps,
    with_weights,
)
from permlearn.rankings._pairs import pairwise_counts
from permlearn.rankings._position_weights import (
    Additive,
    Average,
    Multiplicative,
    PositionMatrix,
    PositionWeights,
    TopK,
)
from permlearn.rankings._positions import finite_array, position_weights
from permlearn.rankings._positions_or_scores import find_input_kind, refuse_scores, warn_of_scores
from permlearn.rankings._prefix import (
    add_after,
    add_at,
    clear_table,
    count_and_mark,
    list_slots,
    new_counter,
    new_table,
    sum_and_add,
    sum_before,
    table_shape,
)
from permlearn.rankings._sampling import (
    WEIGHT_KINDS,
    Sampling,
    find_weight_kind,
    gram_matrix,
    group_sums,
    number_groups,
    t_quantile,
    to_effective,
)
from permlearn.rankings._signs import pair_matrices, pair_signs
from permlearn.rankings._sparse import (
    SparseRankings,
    check_compact,
    check_sparse,
    is_sparse,
    share_items,
)
from permlearn.rankings._sparse_table import SparseTable
from permlearn.rankings._table import (
    Rankings,
    Spans,
    check_levels,
    check_rankings,
)
from permlearn.rankings._time import (
    N_PERIODS,
    number_periods,
    number_times,
    read_clock,
    read_dates,
    read_moment,
    show_times,
)
from permlearn.rankings._weights import (
    check_weights,
    effective_size,
    group_rows,
    merge_rows,
    sample_rows,
)

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = [
    "SparseRankings",
    "compose",
    "from_orders",
    "from_scores",
    "inverse",
    "pairwise_counts",
    "to_orders",
    "unranked_last",
]
