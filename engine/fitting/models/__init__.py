"""The models that are fitted inside each fold."""
