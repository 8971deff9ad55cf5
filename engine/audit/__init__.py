"""Questions about a run: a view goes in, a table comes out."""
