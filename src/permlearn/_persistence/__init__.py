"""Saved models. Each class declares its own state; this package writes and reads it."""

# Importing a class registers its tag.
from permlearn import embeddings, kernels, label_ranking, models, rank_inputs
from permlearn._persistence._archive import (
    load_model,
    load_with_context,
    save_model,
    save_with_context,
)
