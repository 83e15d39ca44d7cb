"""Runs users' Python code for the engine: in this process, in forks of it, or on Ray's workers."""
