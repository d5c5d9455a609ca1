"""The path for many labels: predict one utility for each item, and sort."""
