"""Which columns hold the rankings, in which layout, and what the other columns are."""
