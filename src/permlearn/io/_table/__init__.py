"""A table as it stands in a file, before anything is known of what its columns mean."""
