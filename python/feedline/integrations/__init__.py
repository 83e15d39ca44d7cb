"""Connects feedline to PyTorch, torchvision, JAX, Keras and TensorFlow.

`import feedline` must import none of those. So only the modules `keras` and `tensorflow` import
their framework at the top, and `adapters` loads them on first use.
"""
