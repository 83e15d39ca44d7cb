"""Lightning, Accelerate, JAX, Keras and tf.data, each with the real package."""

import itertools
import json

import numpy as np
import pytest
from helpers import AUGMENT, numbers, run_python
from launcher import TRAINERS, TWO_RANKS, run_trainer
from numpy.testing import assert_array_equal
from stream_cases import stream_of

import feedline as fl

frameworks = pytest.mark.frameworks


def stream(count, steps, **settings):
    """The batches that the trainers should see."""
    loader = fl.Loader(numbers(count), batch_size=3, shuffle=True, seed=0, **settings)
    return [batch["index"].tolist() for batch in itertools.islice(loader.repeat(), steps)]


def check_both_ranks(folder):
    """Each trained for 3 epochs of 4 steps, and again from step 6."""
    results = []
    for rank in (0, 1):
        whole, resumed = json.loads((folder / f"{rank}.json").read_text())
        assert whole["train"] == stream(22, 12, rank=rank, world_size=2)
        assert resumed["train"] == whole["train"][6:]
        assert resumed["weight"] == whole["weight"]
        results.append(whole)
    return results


def test_no_framework_is_imported_until_it_is_needed():
    program = """
        import feedline as fl
        fl.RepeatedAugmentation(), fl.Buckets(), fl.to_keras, fl.to_tf_dataset
        fl.from_torchvision([lambda image: image.convert("RGB")])
        large = "albumentations jax keras numpy open_clip tensorflow timm torch transformers"
        print(set(large.split()) & set(sys.modules))
    """
    assert run_python(program) == "set()\n"


@pytest.fixture
def fit(monkeypatch):
    monkeypatch.syspath_prepend(TRAINERS)
    from with_lightning import fit

    return fit


@frameworks
@pytest.mark.filterwarnings("ignore")
class TestLightning:
    def test_no_epoch_is_skipped_or_repeated(self, fit, tmp_path):
        seen = fit(tmp_path)
        assert seen["train"] == stream(22, 24)
        assert (seen["sanity"], seen["val"]) == (stream(10, 2), stream(10, 12))

    def test_limits_take_the_start_of_each_epoch(self, fit, tmp_path):
        seen = fit(tmp_path, limit_train_batches=4, limit_val_batches=1, val_check_interval=2)
        assert seen["train"] == [b for i, b in enumerate(stream(22, 24)) if i % 8 < 4]
        assert seen["val"] == [batch for batch in stream(10, 12)[::4] for _ in range(2)]

    @pytest.mark.parametrize(
        ("checkpoints", "options", "steps"),
        [
            ({"every_n_train_steps": 1}, {}, (3, 8, 11, 16)),
            ({"every_n_train_steps": 1}, {"max_steps": 24}, (11, 16)),
            ({"every_n_train_steps": 1}, {"limit_train_batches": 5}, (5, 7)),
            ({}, {}, (8, 16)),
            ({}, {"limit_train_batches": 5}, (5,)),
            ({}, {"val_check_interval": 4}, (12, 16)),
        ],
    )
    def test_a_checkpoint_gives_the_rest(self, fit, tmp_path, checkpoints, options, steps):
        whole = fit(tmp_path, checkpoints=checkpoints, **options)
        for step in steps:
            resumed = fit(tmp_path / "again", tmp_path / f"step={step}.ckpt", **options)
            assert resumed["train"] == whole["train"][step:]
            assert resumed["weight"] == whole["weight"]

    @pytest.mark.parametrize("epoch_size", [None, 15])
    def test_a_checkpoint_gives_the_rest_of_a_stream(self, fit, tmp_path, epoch_size):
        source, ops = stream_of(tmp_path, [9, 13]), [fl.Rename({"label": "number"})]

        def run(folder, *arguments, **options):
            settings = {"shuffle": True, "framework": "torch", "epoch_size": epoch_size}
            train = fl.Loader(source, ops, batch_size=3, **settings)
            return fit(folder, *arguments, train=train, **options)["train"]

        whole = run(tmp_path, checkpoints={"every_n_train_steps": 1})
        for step in (1, 3, 7, 8, 11):
            assert run(tmp_path / "again", tmp_path / f"step={step}.ckpt") == whole[step:]

    def test_two_processes(self, tmp_path):
        run_trainer("lightning", tmp_path, [{}])
        for rank, whole in enumerate(check_both_ranks(tmp_path)):
            assert whole["val"] == stream(10, 6, rank=rank, world_size=2)


@frameworks
def test_accelerate_on_two_processes(tmp_path):
    run_trainer("accelerate", tmp_path, TWO_RANKS)
    for whole in check_both_ranks(tmp_path):
        assert whole["gathered"] == list(range(22))


@frameworks
def test_a_jitted_jax_step_is_compiled_once_and_ignores_padding(folder):
    import jax

    traces = []

    def loss(weights, batch):
        errors = batch["image"].mean((1, 2)) @ weights - batch["label"]
        return (errors**2 * (batch["index"] >= 0)).sum()

    @jax.jit
    def step(weights, batch):
        traces.append(1)
        return weights - 0.05 * jax.grad(loss)(weights, batch)

    ops = [*AUGMENT, fl.ToTensor(layout="HWC")]
    loader = fl.Loader(fl.ImageFolder(folder), ops, batch_size=5, shuffle=True, seed=0)
    expected = np.zeros(3)
    for batch in itertools.islice(loader.replace().repeat(), 15):
        means = batch["image"].mean((1, 2))
        expected -= 0.1 * means.T @ (means @ expected - batch["label"])

    # The steps run behind the loop, so a buffer that was reused too early would show.
    weights = jax.device_put(np.zeros(3, np.float32), jax.devices("cpu")[0])
    for batch in itertools.islice(loader.replace(framework="jax", last="pad").repeat(), 15):
        weights = step(weights, batch)
    np.testing.assert_allclose(weights, expected, rtol=1e-4)
    assert len(traces) == 1


@frameworks
@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_keras(backend, tmp_path):
    run_trainer("keras", backend, [{"KERAS_BACKEND": backend, "KERAS_HOME": str(tmp_path)}])


@frameworks
class TestTfData:
    @pytest.fixture
    def tf(self):
        import tensorflow

        return tensorflow

    @pytest.fixture
    def base(self, folder):
        return fl.Loader(fl.ImageFolder(folder), AUGMENT, batch_size=4, shuffle=True, seed=0)

    def test_each_iteration_is_the_next_epoch(self, tf, base):
        dataset = fl.to_tf_dataset(base.replace())
        assert dataset.cardinality() == 6
        assert dataset.element_spec == {
            "image": tf.TensorSpec([None, 16, 16, 3], tf.uint8),
            "label": tf.TensorSpec([None], tf.int64),
            "index": tf.TensorSpec([None], tf.int64),
        }
        iter(dataset)
        for ours in (dataset, dataset.repeat(2).prefetch(3), dataset.take(2), dataset):
            for i, batch in enumerate(ours):
                if i % 6 == 0:
                    expected = iter(base)
                assert_array_equal(batch["image"], next(expected)["image"])
        assert base.epoch == 5

    def test_a_restored_position_loses_no_batch(self, base):
        dataset = fl.to_tf_dataset(base)
        base.load_state_dict(base.state_dict() | {"position": 8})
        expected = [b["index"].tolist() for b in itertools.islice(base.replace().repeat(), 2, 14)]
        assert [batch["index"].numpy().tolist() for batch in dataset.repeat(2)] == expected

    @pytest.mark.parametrize(
        ("settings", "size", "cardinality"),
        [
            ({"drop_last": True}, 4, 5),
            ({"last": "pad", "framework": "torch"}, 4, 6),
            ({"last": "pad", "sampler": fl.Buckets([1] * 23, budget=3)}, None, 8),
            ({"shuffle": False, "sampler": lambda epoch: range(4 + epoch)}, None, -2),
        ],
    )
    def test_the_batch_axis_and_the_cardinality(self, tf, base, settings, size, cardinality):
        loader = base.replace(fields=("image", "index"), **settings)
        dataset = fl.to_tf_dataset(loader)
        assert [spec.shape[0] for spec in dataset.element_spec] == [size, size]
        assert dataset.cardinality() == cardinality
        for _ in range(2):
            assert len(loader) == len(list(dataset))

    def test_lists_become_strings_and_ragged_tensors(self, tf):
        data = [
            {
                "image": np.full((2 + i, 5 + i, 3), i, np.uint8),
                "boxes": np.ones((i, 4), np.float32),
                "name": f"é{i}",
                "file": b"\1" + b"\0" * i,
            }
            for i in range(5)
        ]
        dataset = fl.to_tf_dataset(fl.Loader(data, batch_size=3))
        assert dataset.element_spec["image"].shape.as_list() == [None, None, None, 3]
        for batch in dataset:
            for row, sample in enumerate(data[i] for i in batch["index"]):
                assert_array_equal(batch["image"][row].to_tensor(), sample["image"])
                assert_array_equal(batch["boxes"][row], sample["boxes"])
                assert batch["name"][row].numpy().decode() == sample["name"]
                assert batch["file"][row].numpy() == sample["file"]

    def test_lists_of_strings_keep_their_bytes_and_may_be_empty(self, tf):
        lists = [[], [b"a\0", b"b"], [b"c"]]
        loader = fl.Loader([{"tags": tags} for tags in lists], batch_size=1)
        assert [batch["tags"].to_list()[0] for batch in fl.to_tf_dataset(loader)] == lists

    def test_only_what_is_padded_or_stacked_by_bucket_loses_its_shape(self, tf):
        data = [{"image": np.zeros((2 + i, 5, 3), np.uint8), "pair": [1, 2]} for i in range(4)]
        padded = fl.Loader(data, [fl.PadBatch()], batch_size=2)
        bucketed = fl.Loader(data, [fl.Stack()], batch_size=1, sampler=fl.Buckets())
        image, pair = [None, None, None, 3], [None, 2]
        for loader, shapes in [
            (padded, [image, pair, pair, [None]]),
            (padded.replace(fields=("pair", "image")), [pair, image]),
            (bucketed.replace(fields=("image",)), [image]),
        ]:
            dataset = fl.to_tf_dataset(loader)
            spec = dataset.element_spec
            parts = spec.values() if isinstance(spec, dict) else spec
            assert [part.shape.as_list() for part in parts] == shapes
            assert len(list(dataset)) == len(loader)

    def test_shapes_that_vary(self, tf):
        def collate(batch):
            return np.zeros((len(batch["index"]), batch["number"].max()), np.float32)

        loader = fl.Loader(numbers(6), batch_size=2, collate=collate)
        spec = tf.TensorSpec([None, None], tf.float32)
        bucketed = fl.to_tf_dataset(loader.replace(sampler=fl.Buckets([0, 0, 1, 1, 2, 2])))
        for dataset in (fl.to_tf_dataset(loader, spec), bucketed):
            assert dataset.element_spec == spec
            assert sorted(batch.shape[1] for batch in dataset) == [1, 3, 5]

    def test_bfloat16(self, tf, base):
        loader = base.replace(ops=[*AUGMENT, fl.ToTensor("bfloat16")])
        expected = loader.peek()["image"]
        image = next(iter(fl.to_tf_dataset(loader)))["image"]
        assert (image.dtype, image.numpy().tobytes()) == (tf.bfloat16, expected.tobytes())

    def test_what_cannot_be_converted_is_refused(self, base):
        with pytest.raises(fl.ConfigError, match="give a feedline Loader"):
            fl.to_tf_dataset(base.dataset)
        with pytest.raises(fl.ConfigError, match="no batch"):
            fl.to_tf_dataset(base.replace(batch_size=24, last="drop"))
        with pytest.raises(fl.ConfigError, match="collate must return arrays"):
            fl.to_tf_dataset(base.replace(collate=lambda batch: object()))
