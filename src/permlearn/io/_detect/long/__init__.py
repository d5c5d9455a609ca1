"""Tables with a line for each id and item: their keys, their value, and their other columns."""
