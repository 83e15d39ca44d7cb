"""Checks which batches reach a Keras model. A process can have one backend only."""

import itertools
import sys

import keras
import numpy as np
import pytest

import feedline as fl

DATA = [{"image": np.full((2, 2, 1), i, np.float32), "label": i % 2} for i in range(11)]


class Recorder(keras.Model):
    """It runs eagerly, so each step can look at its batch."""

    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(2)
        self.seen = Seen()
        self.compile("sgd", keras.losses.SparseCategoricalCrossentropy(True), run_eagerly=True)

    def call(self, images):
        return self.dense(images[:, 0, 0])

    def train_step(self, *arguments):
        self.seen.train.append(numbers_in(arguments[-1]))
        return super().train_step(*arguments)

    def test_step(self, *arguments):
        self.seen.val.append(numbers_in(arguments[-1]))
        return super().test_step(*arguments)


class Seen:
    """Keras would wrap lists that were the model's own."""

    def __init__(self):
        self.train, self.val = [], []


def numbers_in(batch):
    return keras.ops.convert_to_numpy(batch[0])[:, 0, 0, 0].astype(int).tolist()


def make_loader(batch_size=3, shuffle=True, seed=0, **settings):
    ops = [fl.CenterCrop(2)]
    return fl.Loader(
        DATA, ops, batch_size=batch_size, shuffle=shuffle, seed=seed, threads=1, **settings
    )


def stream(loader, start, stop):
    again = loader.replace()
    again.set_epoch(0)
    return [b["index"].tolist() for b in itertools.islice(again.repeat(), start, stop)]


def check_epochs_follow_each_other():
    for batch_size, steps in [(3, 4), (6, 2)]:
        train, val, model = make_loader(batch_size), make_loader(6, seed=1), Recorder()
        datasets = {"x": fl.to_keras(train), "validation_data": fl.to_keras(val)}
        model.fit(**datasets, epochs=3, verbose=0)
        model.fit(**datasets, epochs=1, verbose=0, class_weight={0: 1, 1: 2})
        assert model.seen.train == stream(train, 0, 4 * steps)
        assert model.seen.val == stream(val, 0, 8)


def check_short_epochs():
    train, val, model = make_loader(), make_loader(shuffle=False), Recorder()
    datasets = {"x": fl.to_keras(train), "validation_data": fl.to_keras(val)}
    model.fit(**datasets, epochs=5, steps_per_epoch=2, validation_steps=1, verbose=0)
    assert model.seen.train == stream(train, 0, 10)
    assert model.seen.val == [[0, 1, 2]] * 5


def check_a_restored_position():
    train, model = make_loader(), Recorder()
    dataset = fl.to_keras(train)
    train.load_state_dict(train.state_dict() | {"epoch": 1, "position": 3})
    model.fit(dataset, epochs=2, verbose=0)
    assert model.seen.train == stream(train, 5, 13)


def check_a_compiled_model_learns_and_predicts_in_order():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.002), "mse", steps_per_execution=2)
    train = make_loader(collate=lambda batch: (batch["image"], batch["image"][:, 0, 0]))
    losses = model.fit(fl.to_keras(train), epochs=4, verbose=0).history["loss"]
    assert (losses[-1] < losses[0] / 10, train.epoch) == (True, 4)

    dataset = fl.to_keras(make_loader(shuffle=False))
    model.evaluate(dataset, steps=2, verbose=0)
    expected = keras.ops.convert_to_numpy(model(np.stack([sample["image"] for sample in DATA])))
    np.testing.assert_allclose(model.predict(dataset, verbose=0), expected, atol=1e-4)


def check_padding():
    with pytest.raises(fl.ConfigError, match="would count the padding"):
        fl.to_keras(make_loader(last="pad"))

    data = [{"image": np.ones((max(i, 4), 5, 3), np.float32), "label": 0.0} for i in range(8)]
    loader = fl.Loader(data, [fl.PadBatch()], batch_size=2, fields=("image", "label"))
    convert = fl.to_keras
    if keras.backend.backend() == "tensorflow":
        with pytest.raises(fl.ConfigError, match="to_tf_dataset"):
            fl.to_keras(loader)
        convert = fl.to_tf_dataset
    model = keras.Sequential([keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(convert(loader), verbose=0, shuffle=False)
    assert loader.epoch == 1


if __name__ == "__main__":
    assert keras.backend.backend() == sys.argv[1]
    check_epochs_follow_each_other()
    check_short_epochs()
    check_a_restored_position()
    check_padding()
    check_a_compiled_model_learns_and_predicts_in_order()
