"""From the bytes of a file to a table: one module for each kind of file."""
