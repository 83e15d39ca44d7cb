"""The study of performance against cost."""
