"""Longer experiments, each with its report. See README.md."""
