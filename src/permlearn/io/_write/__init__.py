"""From rankings to the bytes of a file."""
