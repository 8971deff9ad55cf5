"""What an outside auditor gets, and how they check it. docs/format.md describes the files."""
