"""Python code that is declared pure, so that its results may be cached, prepared and shared."""

import feedline as fl


def pure(fn, field=None, rng=False, version="1"):
    return fl.Map(fn, field, rng, pure=True, version=version)


def declared(dataset, version="1"):
    return fl.PythonDataset(dataset, pure=True, version=version, thread_safe=True)
