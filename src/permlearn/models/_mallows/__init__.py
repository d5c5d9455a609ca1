"""The Mallows model, and one object for each distance that it can use."""
