"""Timings beside other libraries. `make bench` runs them; docs/benchmarks.md gives the method."""
