"""The benchmark commands. Run one with `python -m benchmarks.suites.NAME`."""
