"""Runs users' Python code for the engine: in this process, or on the Ray workers of `ray`."""
