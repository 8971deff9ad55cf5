"""From a spec and its files to a record that is ready to publish."""
