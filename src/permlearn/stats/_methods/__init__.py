"""Comparing methods over the tasks of a benchmark."""
