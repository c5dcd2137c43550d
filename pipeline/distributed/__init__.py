"""Multi-process execution. Rank 0 runs the command and does all file I/O; the other ranks serve its calls."""
