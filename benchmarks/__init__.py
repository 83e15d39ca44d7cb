"""Measurements of feedline, alone and beside other loaders. See README.md."""
