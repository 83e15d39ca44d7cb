"""The pipelines of `feedline selftest`. Together they run every kernel."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import feedline as fl
from feedline.cli.common import training_ops
from feedline.cli.selftest.inputs import Inputs
from feedline.cli.synthetic import CLIP_RATE


@dataclasses.dataclass(frozen=True)
class Case:
    """A pipeline of the steps `before`, then `moved` inside `On(device)`, and then `after`."""

    name: str
    samples: Any
    moved: Sequence[fl.Operator]
    before: Sequence[fl.Operator] = ()
    after: Sequence[fl.Operator] = ()
    delivers_on_cpu: bool = False
    epochs: int = 1
    indexed: bool = True  # If False, the JPEG index starts empty.
    left_to_cpu: int = 0  # How many samples may fall back to the CPU.
    # Maps "audio" to the values that are compared within a tolerance. If None, bytes must be equal.
    linear: Callable[[Any], Any] | None = None


_DECODE: fl.Operator = fl.DecodeImage()
_NO_MASK = fl.Drop(["mask"])
_TRAINING = training_ops()
_TO_FLOATS = _TRAINING[3:]
_VALIDATION = [_DECODE, fl.Resize(256), fl.CenterCrop(224), *_TO_FLOATS]
_CROP = [_DECODE, fl.RandomResizedCrop((45, 67))]
_RATE = 16000
_FLOATS = fl.ToDtype("float32", scale=True)

# Each list is a view of its own, so that no step hides the mistakes of another.
_FAMILIES: dict[str, list[list[fl.Operator]]] = {
    "crop, flip and pad": [
        [fl.RandomCrop(31), fl.RandomHorizontalFlip(), fl.RandomVerticalFlip()],
        [fl.Pad(5, fill=(1, 2, 3))],
        [fl.Pad((3, 9), padding_mode="edge")],
        [fl.Pad((3, 9), padding_mode="reflect")],
        [fl.Pad((3, 9), padding_mode="symmetric")],
        [fl.RandomRotation((90, 90), expand=True)],
    ],
    "resize": [
        [fl.Resize((20, 90), "nearest")],
        [fl.Resize((20, 90), "bicubic")],
        [fl.Resize((90, 20), "lanczos")],
        [fl.Resize((30, 30), antialias=False)],
        [fl.Resize((3, 2))],
        [fl.Letterbox(50)],
    ],
    "warp": [
        [fl.RandomAffine(40, shear=9)],
        [fl.RandomAffine(40, shear=9, interpolation="bicubic")],
        [fl.RandomRotation(60, "bilinear", padding_mode="reflect")],
        [fl.RandomPerspective(p=1, fill=(9, 8, 7))],
    ],
    "blur and sharpness": [[fl.GaussianBlur((5, 9))], [fl.RandomAdjustSharpness(2, p=1)]],
    "dilate and erode": [[fl.Dilate(3)], [fl.Erode((2, 5))]],
    "tables": [[fl.RandomInvert(1)], [fl.RandomPosterize(3, 1)], [fl.RandomSolarize(100, 1)]],
    "histograms": [[fl.RandomEqualize(1)], [fl.RandomAutocontrast(1)]],
    "colour": [
        [fl.ColorJitter(0.4, 0.4, 0.4, 0.2)],
        [fl.RandomPhotometricDistort(p=1)],
        [fl.Grayscale()],
        [fl.Grayscale(), fl.RGB()],
    ],
    "erase": [[fl.RandomErasing(1, value=7)], [*_TO_FLOATS, fl.RandomErasing(1, value="random")]],
    "policies": [[fl.RandAugment()], [fl.TrivialAugmentWide()], [fl.TimmRandAugment()]],
    "types and layouts": [
        [fl.ToTensor("uint8")],
        [fl.ToTensor("float16", "HWC"), _TO_FLOATS[1]],
        [fl.ToTensor("bfloat16"), _TO_FLOATS[1]],
    ],
    "floats and 16 bits": [
        [_FLOATS, fl.Resize((30, 80)), _TO_FLOATS[1]],
        [_FLOATS, fl.RandomRotation(30, "bilinear")],
        [_FLOATS, fl.GaussianBlur(5), fl.Dilate(3)],
        [_FLOATS, fl.ColorJitter(0.4, None, 0.4, 0.2)],
        [fl.ToDtype("uint16", scale=True), fl.ColorJitter(contrast=0.4)],
    ],
}


def _family(name: str, views: list[list[fl.Operator]], inputs: Inputs) -> Case:
    branches = fl.Views({f"view{number}": ops for number, ops in enumerate(views)})
    return Case(name, inputs.small, [*_CROP, branches], before=[_NO_MASK])


def _image_cases(inputs: Inputs) -> list[Case]:
    large, small, no_mask = inputs.large, inputs.small, [_NO_MASK]
    segmentation = [_DECODE, fl.RandomRotation(20), _CROP[1], *_TRAINING[2:]]
    ragged = [_DECODE, fl.Resize(40), *_TO_FLOATS]
    mixed = [*_CROP, *_TO_FLOATS]
    return [
        Case("training", large, _TRAINING, no_mask),
        Case("validation", large, _VALIDATION, no_mask),
        Case("whole JPEGs", large, [_DECODE, fl.RandomHorizontalFlip()], no_mask),
        Case("gray from JPEGs", small, [fl.DecodeImage("GRAY")], no_mask),
        Case("first reading", small, _CROP, no_mask, epochs=3, indexed=False),
        Case("a file for the CPU", inputs.mixed, _CROP, left_to_cpu=1),
        Case("device alone", small, [], [_NO_MASK, *mixed]),
        Case("decoded on the CPU", small, mixed[1:], [_NO_MASK, _DECODE]),
        Case("results coming back", small, _CROP, no_mask, _TO_FLOATS, delivers_on_cpu=True),
        *(_family(name, views, inputs) for name, views in _FAMILIES.items()),
        Case("masks", small, segmentation),
        Case("padding", small, ragged, after=[fl.PadBatch(fill=3, multiple=8)]),
        Case("MixUp", small, mixed, no_mask, [fl.MixUp(num_classes=4)]),
        Case("CutMix", small, mixed, no_mask, [fl.CutMix(num_classes=4)]),
        Case("batches held", small, mixed, no_mask, epochs=10),
    ]


def _audio_cases(inputs: Inputs) -> list[Case]:
    def case(name: str, *ops: fl.Operator, linear: Callable[[Any], Any] = lambda x: x) -> Case:
        return Case(name, inputs.clips, ops, [fl.DecodeAudio()], linear=linear)

    resample = fl.Resample(CLIP_RATE, _RATE)
    mel = fl.MelSpectrogram(_RATE, hop_length=160, n_mels=80)
    masks = [fl.FrequencyMasking(27), fl.TimeMasking(20)]
    decibels = fl.AmplitudeToDB(top_db=80)
    return [
        case("waveforms", resample, fl.RandomCropAudio(8000), fl.RandomGain(), fl.Preemphasis()),
        case("noise", fl.AddNoise(), fl.RandomCropAudio(20000)),
        case("spectrogram", fl.Spectrogram(512), fl.SpecAugment(1, 10, 1, 20)),
        case("mel scale", fl.Spectrogram(), masks[1], fl.MelScale(40, CLIP_RATE)),
        case("log-mel", resample, mel, decibels, *masks, linear=lambda x: 10 ** (x / 10)),
    ]


def _photo_cases(inputs: Inputs) -> list[Case]:
    pipelines = {"training": _TRAINING, "validation": _VALIDATION, "whole": [_DECODE]}
    return [
        Case(f"your images, {name}", inputs.photos, ops, left_to_cpu=inputs.unindexed_photos)
        for name, ops in pipelines.items()
        if inputs.photos
    ]


def make_cases(inputs: Inputs) -> list[Case]:
    return [*_image_cases(inputs), *_audio_cases(inputs), *_photo_cases(inputs)]
