"""A finished run, and its columns as groups and filters."""
