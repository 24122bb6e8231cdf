"""Benchmarks. docs/benchmarks.md has their method and the current figures."""
