"""The parts of `ItemRanker`. A *set* is the lines of a long table that share an id."""
