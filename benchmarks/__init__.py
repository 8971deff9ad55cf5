"""Side-by-side measurements. `make bench` runs them all; docs/benchmarks.md carries the results."""
