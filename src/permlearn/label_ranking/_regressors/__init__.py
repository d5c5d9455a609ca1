"""The built-in regressors of `LabelRanker`."""
