"""The loaders that feedline is compared with: one module for each pipeline and library."""
