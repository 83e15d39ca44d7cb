"""A dataset and some steps for the tests of Python code in a loader."""

import os
import random

import numpy as np

import feedline as fl


class Dataset:
    def __init__(self, get, length=32):
        self.get, self.length = get, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return {"number": index, "value": self.get(index)}


def column(batches, name="value"):
    return [value for batch in batches for value in batch[name].tolist()]


def in_processes(*steps, workers=2):
    return fl.On(fl.Processes(workers), list(steps))


def with_pid(sample):
    return sample | {"pid": os.getpid()}


def draw(_):
    return [random.random(), np.random.random(), random.gauss(0, 1), np.random.normal()]
