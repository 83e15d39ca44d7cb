"""The loaders that the harness runs in child processes: the peers, and feedline's own side."""
