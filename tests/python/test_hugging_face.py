"""Images and audio in Hugging Face datasets come as that library gives them."""

import importlib.util
import io
import types

import numpy as np
import pytest
import soundfile
from helpers import encode, picture
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import feedline as fl

TONE = np.float32(0.3 * np.sin(np.arange(800) / 10))


@pytest.mark.frameworks
@pytest.mark.parametrize("exif", [False, True])
def test_undecoded_images_are_upright_and_their_boxes_stay(hf, exif):
    def files(pixels):
        for orientation in range(1, 9):
            tags = Image.Exif()
            tags[0x0112] = orientation
            yield {"bytes": encode(pixels, "PNG", exif=tags), "path": None}

    pixels = picture(12, 16)
    columns = {"image": [*files(pixels)], "mask": [*files(pixels[..., 0])]}
    theirs = ours = hf.Dataset.from_dict(columns | {"boxes": [[[1.0, 2.0, 5.0, 6.0]]] * 8})
    for name in columns:
        theirs = theirs.cast_column(name, hf.Image())
        ours = ours.cast_column(name, hf.Image(decode=False))
    ops = [fl.Map(dict), fl.DecodeMask(), fl.DecodeImage(exif=exif)]
    (batch,) = fl.Loader(ours, ops, batch_size=8)
    for row, item in enumerate(theirs):
        for name, value in item.items():
            assert_array_equal(batch[name][row], np.asarray(value))


@pytest.mark.frameworks
def test_the_hubs_usual_boxes_move_once_declared(hf):
    objects = [
        {"bbox": [], "category": []},
        {"bbox": [[1.0, 2, 3, 4], [12, 2, 3, 4]], "category": [5, 6]},
    ]
    dataset = hf.Dataset.from_dict({"image": [Image.new("RGB", (16, 12))] * 2, "objects": objects})
    moves = [fl.RandomHorizontalFlip(1), fl.Pad((0, 0, -8, 0)), fl.SanitizeBoundingBoxes()]
    with pytest.raises(fl.DataError, match=r'Declare\(boxes="objects\.bbox"'):
        list(fl.Loader(dataset, moves[:1], batch_size=2))
    declare = fl.Declare(boxes="objects.bbox", format="XYWH")
    (batch,) = fl.Loader(dataset, [declare, *moves], batch_size=2)
    assert [boxes.tolist() for boxes in batch["objects.bbox"]] == [[], [[1, 2, 3, 4]]]
    assert [labels.tolist() for labels in batch["objects.category"]] == [[], [6]]


@pytest.mark.frameworks
def test_an_audio_column_loads_as_it_comes(hf):
    file = io.BytesIO()
    soundfile.write(file, TONE, 8000, format="WAV", subtype="FLOAT")
    files = hf.Dataset.from_dict({"audio": [{"bytes": file.getvalue(), "path": None}]})
    has_decoder = importlib.util.find_spec("torchcodec") is not None
    ops = [] if has_decoder else [fl.DecodeAudio()]
    (batch,) = fl.Loader(files.cast_column("audio", hf.Audio()), ops, batch_size=1)
    assert_allclose(batch["audio"][0], TONE, atol=1e-6)
    assert batch["sample_rate"][0] == 8000
    if not has_decoder:
        with pytest.raises(fl.ConfigError, match=r"decode=False.*DecodeAudio\(16000\)"):
            fl.Loader(files.cast_column("audio", hf.Audio(16000)), batch_size=1)


@pytest.mark.frameworks
@pytest.mark.parametrize(("name", "rate"), [("audio", "sample_rate"), ("clip", "clip_sample_rate")])
def test_a_decoder_gives_its_clip(name, rate):
    import torch

    class AudioDecoder:
        """As much of torchcodec's as feedline uses."""

        def get_all_samples(self):
            stereo = torch.from_numpy(np.stack([2 * TONE, 0 * TONE]))
            return types.SimpleNamespace(data=stereo, sample_rate=8000)

    (batch,) = fl.Loader([{name: AudioDecoder()}], [fl.PadAudio(seconds=0.2)], batch_size=1)
    assert_allclose(batch[name][0], np.pad(TONE, (0, 800)), atol=1e-6)
    assert batch[rate][0] == 8000
