"""The code that the suites and the studies have in common."""
