"""Fold studies: how much of a cross-validated score is luck."""
