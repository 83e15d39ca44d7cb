"""The study of what each remedy does for a stalled training loop."""
