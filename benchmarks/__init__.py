"""Measurements of speed, memory and fault tolerance. docs/performance.md has the results and the method."""
