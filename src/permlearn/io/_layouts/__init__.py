"""From the chosen columns to rankings: one module for each layout."""
