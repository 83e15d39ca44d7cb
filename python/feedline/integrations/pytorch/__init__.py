"""feedline in PyTorch's own shapes. These modules import torch, so they load on first use.

- `data_loader` and `dataset` have the two public classes.
- `batches` makes a batch of listed samples in the engine, and turns it into PyTorch's items.
- `pinned_memory` and `shared_memory` hold batches for a GPU, and on their way from a worker.
"""
