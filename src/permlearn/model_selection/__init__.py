"""Cross-validation that understands weighted rankings, and scores a baseline beside the model."""

from permlearn.model_selection._external import external_validate
from permlearn.model_selection._validation import CrossValidationResult, cross_validate

__all__ = ["CrossValidationResult", "cross_validate", "external_validate"]
