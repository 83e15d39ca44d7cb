"""Finds the parts of a PyTorch dataset that can run natively. That is called lifting them.

A dataset is lifted in one of two ways:

- Wholly, if both its class and its transform are known (`known_datasets`, `image_recipe`). The
  engine then reads the files and makes the random draws.
- In part, otherwise. The user's code runs, but it sees a lifted stand-in for each transform that it
  holds (`holders`, `held_transform`). The transform's own code still makes the draws, on an image
  that only records what is done to it (`lazy_image`, `opened_file`), and the engine computes the
  pixels.

The user's objects are never changed: the stand-ins are `views` of them. `dataset` chooses between
the two ways for each batch, and `explanation` describes the choice. These modules import torch.
"""
