# Generated from the declarations in src/ops by `./run format`. Do not edit.

from collections.abc import Mapping, Sequence
from enum import Enum

from feedline._operator import Operator
from feedline.places import Pim, Ray

__all__ = [
    "AddNoise",
    "AmplitudeToDB",
    "AutoAugment",
    "CenterCrop",
    "CenterCropAudio",
    "ColorJitter",
    "ConvertBoundingBoxFormat",
    "CutMix",
    "Declare",
    "DecodeAudio",
    "DecodeImage",
    "DecodeMask",
    "DecodeRaw",
    "Dilate",
    "Drop",
    "Erode",
    "FrequencyMasking",
    "GaussianBlur",
    "Grayscale",
    "Letterbox",
    "MFCC",
    "MatchAnchors",
    "MelScale",
    "MelSpectrogram",
    "MixUp",
    "Normalize",
    "NormalizeAudio",
    "On",
    "Pad",
    "PadAudio",
    "PadBatch",
    "PadIfSmaller",
    "Preemphasis",
    "RGB",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomApply",
    "RandomAutocontrast",
    "RandomChoice",
    "RandomCrop",
    "RandomCropAudio",
    "RandomEqualize",
    "RandomErasing",
    "RandomGain",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomIoUCrop",
    "RandomPerspective",
    "RandomPhotometricDistort",
    "RandomPosterize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomShortestSize",
    "RandomSolarize",
    "RandomVerticalFlip",
    "RandomZoom",
    "RandomZoomOut",
    "Rename",
    "Resample",
    "Resize",
    "SanitizeBoundingBoxes",
    "ScaleJitter",
    "SpecAugment",
    "Spectrogram",
    "Speed",
    "SpeedPerturbation",
    "Stack",
    "TimeMasking",
    "TimmRandAugment",
    "ToDtype",
    "ToTensor",
    "TrimSilence",
    "TrivialAugmentWide",
    "Views",
    "Vol",
]

class AddNoise(Operator):
    """Adds white noise, which is close to Gaussian, to each channel of a waveform.

    Matches `torchaudio.functional.add_noise`, within rounding, for the same noise and ratio.

    Args:
        snr: The signal-to-noise ratio in decibels, or (low, high) for a uniform draw.
        field: Work on these fields only.
    """

    def __init__(self, snr: float | Sequence[float] = (10.0, 30.0), *, field: str | Sequence[str] | None = None) -> None: ...

class AmplitudeToDB(Operator):
    """Turns a spectrogram into decibels. Values below 1e-10 count as that.

    Matches torchaudio, within 1e-4 dB.

    Args:
        stype: What the values are: "power" or "magnitude".
        top_db: If given, no value ends up further than this below the clip's largest.
        field: Work on these fields only.
    """

    def __init__(self, stype: str = "power", top_db: float | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class AutoAugment(Operator):
    """Applies one of 25 learned pairs of effects to a uint8 image.

    Matches torchvision's distribution, on Pillow's images. Each effect has the tolerance of its own operator.

    Args:
        policy: "imagenet", "cifar10" or "svhn", or torchvision's constant for one.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: As for `Pad`, from 0 to 255. A mask gets 0 unless a dict names it.
        field: Work on these fields only.
    """

    def __init__(self, policy: str | Enum = "imagenet", interpolation: str | int | Enum | Sequence[str | int | Enum] = "nearest", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class CenterCrop(Operator):
    """Crops the middle. A smaller image is padded with zeros.

    Matches torchvision, exactly.

    Args:
        size: The result's (height, width), or one number for a square.
        field: Work on these fields only.
    """

    def __init__(self, size: int | Sequence[int], *, field: str | Sequence[str] | None = None) -> None: ...

class CenterCropAudio(Operator):
    """Takes a stretch of time from the middle. A shorter clip is padded at both ends. An odd frame is cut from the end, or added there.

    Matches slicing and `numpy.pad`, exactly.

    Args:
        length: In frames, of a waveform or of a spectrogram.
        seconds: In place of `length`, for a waveform.
        pad_if_needed: Whether a shorter clip is padded. Otherwise it stays shorter, and batches are lists.
        padding_mode: As in `numpy.pad`: "constant", "edge", "reflect", or "wrap", which repeats the clip.
        fill: The constant.
        field: Work on these fields only.
    """

    def __init__(self, length: int | None = None, *, seconds: float | None = None, pad_if_needed: bool = True, padding_mode: str = "constant", fill: float = 0.0, field: str | Sequence[str] | None = None) -> None: ...

class ColorJitter(Operator):
    """Changes brightness, contrast, saturation and hue by random amounts, in a random order.

    Matches torchvision, within 1 level for each of the four. For hue that is on tensors: its path for Pillow rounds to 8-bit HSV on the way.

    Args:
        brightness: The range of a factor, or the most that it differs from 1.
        contrast: The same.
        saturation: The same.
        hue: The range of a share of a turn, within (-0.5, 0.5), or the most either way.
        field: Work on these fields only.
    """

    def __init__(self, brightness: float | Sequence[float] | None = None, contrast: float | Sequence[float] | None = None, saturation: float | Sequence[float] | None = None, hue: float | Sequence[float] | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class ConvertBoundingBoxFormat(Operator):
    """Changes how boxes are written. Later steps keep that format.

    Matches torchvision's `box_convert`, to within rounding.

    Args:
        format: "XYXY" (corners), "XYWH" (top left and size), "CXCYWH" (centre and size) or "YXYX" (corners, as TensorFlow has them).
        normalize: Whether to give shares of the image's width and height, and not pixels.
        source_format: How a dataset's plain arrays have them, if not as XYXY. It is refused for boxes that are known to have another format.
    """

    def __init__(self, format: str | Enum, *, normalize: bool = False, source_format: str | Enum | None = None) -> None: ...

class CutMix(Operator):
    """Gives each image a box from another of the batch, and blends their labels by area. After `PadBatch`, padding counts as area. Otherwise it is like `MixUp`.

    Matches torchvision, exactly, and timm's label smoothing.

    Args:
        alpha: The share that a sample keeps is drawn from Beta(alpha, alpha).
        num_classes: Needed if the labels are class numbers.
        labels_getter: The labels' field, by default "label". None for no labels.
        label_smoothing: The share of a label that is spread over all classes.
        partner: "previous" in the batch, as in torchvision, or "mirror", as in timm: the first with the last. Take the second with `RepeatedAugmentation`, whose repeats may be neighbours.
        field: Work on these fields only.
    """

    def __init__(self, *, alpha: float = 1.0, num_classes: int | None = None, labels_getter: str | None = "default", label_smoothing: float = 0.0, partner: str = "previous", field: str | Sequence[str] | None = None) -> None: ...

class Declare(Operator):
    """Says what fields are, so that geometric steps [move them](../guides/detection.md#declaring-fields) with the image, or leave them alone. It comes before any such step. Boxes and keypoints become float32, and keep their names and their format.

    Matches torchvision's `BoundingBoxes`, `KeyPoints` and `Mask`, in what later steps do.

    Args:
        boxes: Fields of the shape (N, 4), or flat. `{"boxes": [a, b, c, d]}` joins four fields, each with one coordinate, into "boxes".
        format: Required with `boxes`: "XYXY", "XYWH", "CXCYWH" or "YXYX", as for `ConvertBoundingBoxFormat`.
        keypoints: Fields of the shape (..., K, 2), or (..., K, 3) with a visibility. A dict joins fields, as for `boxes`.
        keypoint_format: "XY" or "XYV", for keypoints whose last axis runs through all of an object's numbers.
        normalized: Whether the boxes and keypoints are shares of the image's width and height.
        mask: Arrays or decoded images with a class for each pixel.
        masks: Arrays of the shape (N, H, W), a mask for each object.
        image: Arrays or decoded files that are images.
        plain: Fields that only look like annotations, and stay as they are.
        annotated_upright: Whether the annotations are of the image as EXIF turns it, which then needs `DecodeImage(exif=True)`, or of the pixels as they are stored.
    """

    def __init__(self, *, boxes: str | Sequence[str] | Mapping[str, Sequence[str]] | None = None, format: str | Enum | None = None, keypoints: str | Sequence[str] | Mapping[str, Sequence[str]] | None = None, keypoint_format: str | None = None, normalized: bool = False, mask: str | Sequence[str] | None = None, masks: str | Sequence[str] | None = None, image: str | Sequence[str] | None = None, plain: str | Sequence[str] | None = None, annotated_upright: bool | None = None) -> None: ...

class DecodeAudio(Operator):
    """Decodes WAV, FLAC, Ogg (Vorbis or Opus), MP3, AIFF, AU, CAF or NIST SPHERE to float32, where full scale is 1. The bytes pick the codec, not the file's name. Of a long clip it decodes only the frames that later steps use.

    Matches `soundfile.read`: exactly for the lossless formats, and within 1e-5 for the lossy formats.

    Args:
        sample_rate: The rate to resample to, as `Resample` does by default. None keeps each file's own, and adds it as the field "sample_rate".
        mono: Whether to give the mean of the channels, of shape (frames,). Otherwise the shape is (channels, frames), and batches are lists.
        field: The fields to decode.
    """

    def __init__(self, sample_rate: int | None = None, mono: bool = True, *, field: str | Sequence[str] = "audio") -> None: ...

class DecodeImage(Operator):
    """Decodes JPEG, PNG, WebP, AVIF, GIF, TIFF, BMP or binary PNM to an HWC image. The bytes pick the codec, not the file's name. Of an animation or a multi-page file it takes the first frame. Of a JPEG it computes only the pixels that later steps use.

    Matches Pillow's `Image.open(file).convert(mode)`, exactly, or for AVIF within 3 levels. 16-bit gray is scaled to 8 bits, where Pillow clips it.

    Args:
        mode: "RGB", "RGBA", "L" (gray), "LA", or torchvision's name for one. "UNCHANGED" keeps each file's channels, with a palette or CMYK as RGB, so its batches are lists.
        exif: Whether to turn the image upright by its EXIF orientation. Its masks, boxes and keypoints turn with it; "image_only" is for a dataset of your own whose annotations are upright already. Hugging Face's files are always turned, as that library does.
        dtype: "uint8", or "uint16" to keep 16-bit files whole and widen the others. By default "uint8", or the file's own with "UNCHANGED".
        dct_scaling: Whether a JPEG may be decoded at 1/2, 1/4 or 1/8 of its size, where the resize that follows would still shrink it by 2 or more. It is faster for camera photos, and approximate: the result is within 1 level of the exact one on average.
        max_pixels: A larger image is a bad sample.
        field: The field to decode. "mask" becomes a mask, and so does a gray one beside the image with a name such as "label" or "seg.png". A palette gives its colours; `DecodeMask` gives its indices.
    """

    def __init__(self, mode: str | Enum = "RGB", exif: bool | str = False, *, dtype: object = None, dct_scaling: bool = False, max_pixels: int = 134217728, field: str = "image") -> None: ...

class DecodeMask(Operator):
    """Decodes an image of labels to a mask of shape (H, W). A palette in PNG, GIF, BMP or 8-bit TIFF gives its indices, and gray gives its levels: uint16 from a 16-bit file, and otherwise uint8. RGB counts as gray if its channels are equal, and is otherwise a bad sample. Alpha is the mask where only it varies, and is otherwise dropped.

    Matches Pillow's `numpy.asarray(Image.open(file))`, exactly. Black and white of one bit are 0 and 1, but in BMP the indices. As in Pillow, gray of 2 or 4 bits and PNM are scaled to the full range.

    Args:
        max_pixels: A larger mask is a bad sample.
        field: The field to decode.
    """

    def __init__(self, *, max_pixels: int = 134217728, field: str = "mask") -> None: ...

class DecodeRaw(Operator):
    """Takes bytes as an array of little-endian numbers. Bytes of another length are a bad sample.

    Matches `numpy.frombuffer(bytes, dtype).reshape(shape)`, exactly.

    Args:
        shape: The array's shape, as it is stored.
        dtype: Its type.
        layout: How an image is stored. A "CHW" one becomes HWC, like any other.
        field: The field to decode. "image", "mask" and "audio" become one; any other, an array.
    """

    def __init__(self, shape: int | Sequence[int], dtype: object = "uint8", *, layout: str = "HWC", field: str = "image") -> None: ...

class Dilate(Operator):
    """Gives each value the largest in a box around it, channel by channel.

    Matches SciPy's `maximum_filter`, exactly.

    Args:
        kernel_size: The box's (height, width), or one number for a square.
        field: Work on these fields only.
    """

    def __init__(self, kernel_size: int | Sequence[int], *, field: str | Sequence[str] | None = None) -> None: ...

class Drop(Operator):
    """Removes fields. Pixels that no earlier step has needed are never computed.

    Matches the same done to a Python dict, exactly.

    Args:
        fields: Their names.
    """

    def __init__(self, fields: str | Sequence[str]) -> None: ...

class Erode(Operator):
    """Gives each value the smallest in a box around it, channel by channel.

    Matches SciPy's `minimum_filter`, exactly.

    Args:
        kernel_size: The box's (height, width), or one number for a square.
        field: Work on these fields only.
    """

    def __init__(self, kernel_size: int | Sequence[int], *, field: str | Sequence[str] | None = None) -> None: ...

class FrequencyMasking(Operator):
    """Overwrites a random stretch of a spectrogram's bands.

    Matches torchaudio's distribution.

    Args:
        freq_mask_param: A mask's number of bands is uniform, and less than this.
        iid_masks: Whether each channel has masks of its own. Each sample always has.
        mask_value: What to write.
        field: Work on these fields only.
    """

    def __init__(self, freq_mask_param: int, iid_masks: bool = False, *, mask_value: float = 0.0, field: str | Sequence[str] | None = None) -> None: ...

class GaussianBlur(Operator):
    """Blurs with a Gaussian of random width. The border is reflected.

    Matches SciPy's `gaussian_filter`, without bias: within 1 level for kernels up to 101, and 3 beyond.

    Args:
        kernel_size: The kernel's odd (width, height), in that order as in torchvision, or one number for a square.
        sigma: The standard deviation in pixels, or its range.
        field: Work on these fields only.
    """

    def __init__(self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] = (0.1, 2.0), *, field: str | Sequence[str] | None = None) -> None: ...

class Grayscale(Operator):
    """Makes a gray or RGB image gray.

    Matches Pillow's `convert("L")`, exactly.

    Args:
        num_output_channels: 1, or 3 equal ones.
        field: Work on these fields only.
    """

    def __init__(self, num_output_channels: int = 1, *, field: str | Sequence[str] | None = None) -> None: ...

class Letterbox(Operator):
    """Resizes to fit `size` with the same aspect ratio, and pads the rest, as YOLO does.

    Matches `Resize` to the rounded size, then `Pad`, exactly.

    Args:
        size: The result's (height, width), or one number for a square.
        fill: As for `Pad`, but a mask gets 0 unless a dict names it.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors. From a list, each sample draws one; "random" means bilinear or bicubic, as in timm.
        antialias: Whether to filter when shrinking. False does as torchvision does on tensors.
        center: Whether the image lies in the middle, or else at the top left.
        scale_up: Whether a smaller image is enlarged.
        field: Work on these fields only.
    """

    def __init__(self, size: int | Sequence[int], fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 114, interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", antialias: bool | None = True, *, center: bool = True, scale_up: bool = True, field: str | Sequence[str] | None = None) -> None: ...

class MFCC(Operator):
    """Turns a waveform into mel-frequency cepstral coefficients, of shape (n_mfcc, frames).

    Matches torchaudio, within 1e-4 of the largest coefficient.

    Args:
        sample_rate: The rate that clips must have.
        n_mfcc: How many coefficients to keep.
        dct_type: It must be 2.
        norm: "ortho" for an orthonormal transform.
        log_mels: Whether to take ln(x + 1e-6), and not decibels within 80 of the largest.
        melkwargs: Arguments for `MelSpectrogram`.
        field: Work on these fields only.
    """

    def __init__(self, sample_rate: int = 16000, n_mfcc: int = 40, dct_type: int = 2, norm: str | None = "ortho", log_mels: bool = False, melkwargs: Mapping[str, object] | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class MatchAnchors(Operator):
    """Makes SSD's targets. Each anchor takes the box that it overlaps most, if by enough, and each box takes its best anchor. The boxes and "labels" become stacked arrays with a row for each anchor; one without a box has zeros and the background's label. Crowds and empty boxes are left out.

    Matches torchvision's `SSDMatcher`, exactly, and its `BoxCoder` to within rounding.

    Args:
        anchors: Rows of (left, top, right, bottom) in pixels, or "ssd300" for the 8,732 of torchvision's `ssd300_vgg16`.
        threshold: The least intersection over union.
        weights: Factors for the centre's shift in anchor sides, x then y, and for the logarithms of the sides' ratios. None gives the boxes as they are.
        background: The label of an anchor without a box.
    """

    def __init__(self, anchors: object, threshold: float = 0.5, weights: Sequence[float] | None = (10.0, 10.0, 5.0, 5.0), background: int = 0) -> None: ...

class MelScale(Operator):
    """Sums a spectrogram's bins into triangular mel bands. A band between two bins is 0.

    Matches torchaudio, as `MelSpectrogram` does.

    Args:
        n_mels: The number of bands.
        sample_rate: The rate that clips must have.
        f_min: Where the lowest band starts, in Hz.
        f_max: Where the highest ends. By default at half the rate.
        n_stft: The number of bins.
        norm: "slaney" gives all bands one area, not one height.
        mel_scale: "htk", or "slaney" as in librosa.
        field: Work on these fields only.
    """

    def __init__(self, n_mels: int = 128, sample_rate: int = 16000, f_min: float = 0.0, f_max: float | None = None, n_stft: int = 201, norm: str | None = None, mel_scale: str = "htk", *, field: str | Sequence[str] | None = None) -> None: ...

class MelSpectrogram(Operator):
    """`Spectrogram` and `MelScale` in one: the shape is (n_mels, frames).

    Matches torchaudio and librosa, within 1e-5 of the peak power. torchaudio's own filters are rounded by about as much, so it is compared in float64.

    Args:
        sample_rate: The rate that clips must have.
        n_fft: The size of a frame, which gives n_fft // 2 + 1 bins.
        win_length: The window's length. By default `n_fft`.
        hop_length: How far apart frames are. By default half a window.
        f_min: Where the lowest band starts, in Hz.
        f_max: Where the highest ends. By default at half the rate.
        pad: How many zeros to add at each end first.
        n_mels: The number of bands.
        window_fn: "hann", "hamming", "blackman", "bartlett" or "ones", or PyTorch's function of that name.
        power: 1 for magnitudes, 2 for powers.
        normalized: True or "window" divides by the window's norm, and "frame_length" by the root of `n_fft`.
        wkwargs: {"periodic": False} for a symmetric window.
        center: Whether to pad by half a frame, so that frames are centred on hops.
        pad_mode: For that: "reflect", "constant", "replicate" or "circular".
        onesided: It cannot be False.
        norm: "slaney" gives all bands one area, not one height.
        mel_scale: "htk", or "slaney" as in librosa.
        field: Work on these fields only.
    """

    def __init__(self, sample_rate: int = 16000, n_fft: int = 400, win_length: int | None = None, hop_length: int | None = None, f_min: float = 0.0, f_max: float | None = None, pad: int = 0, n_mels: int = 128, window_fn: object = "hann", power: float = 2.0, normalized: bool | str = False, wkwargs: Mapping[str, bool] | None = None, center: bool = True, pad_mode: str = "reflect", onesided: bool | None = True, norm: str | None = None, mel_scale: str = "htk", *, field: str | Sequence[str] | None = None) -> None: ...

class MixUp(Operator):
    """Blends each image, or else the audio, and each label with another of the batch. Labels become float32 shares of the classes, even in a batch for which a `RandomApply` skips this step. It works on batches, so it comes last.

    Matches torchvision, to the last bit or so of float32, and timm's label smoothing.

    Args:
        alpha: The share that a sample keeps is drawn from Beta(alpha, alpha).
        num_classes: Needed if the labels are class numbers.
        labels_getter: The labels' field, by default "label". None for no labels.
        label_smoothing: The share of a label that is spread over all classes.
        partner: "previous" in the batch, as in torchvision, or "mirror", as in timm: the first with the last. Take the second with `RepeatedAugmentation`, whose repeats may be neighbours.
        field: Work on these fields only.
    """

    def __init__(self, *, alpha: float = 1.0, num_classes: int | None = None, labels_getter: str | None = "default", label_smoothing: float = 0.0, partner: str = "previous", field: str | Sequence[str] | None = None) -> None: ...

class Normalize(Operator):
    """Computes (x - mean) / std for each channel, in float32, and rounds it to the image's type. It follows `ToTensor`.

    Matches torchvision, exactly, in float32.

    Args:
        mean: One value, or one for each channel.
        std: The same.
        inplace: Has no effect: no copy is made either way.
        field: Work on these fields only.
    """

    def __init__(self, mean: float | Sequence[float], std: float | Sequence[float], inplace: bool = False, *, field: str | Sequence[str] | None = None) -> None: ...

class NormalizeAudio(Operator):
    """Computes (x - mean) / std of a waveform or a spectrogram.

    Matches NumPy, within rounding.

    Args:
        mean: One value for all bands.
        std: The same.
        field: Work on these fields only.
    """

    def __init__(self, mean: float, std: float, *, field: str | Sequence[str] | None = None) -> None: ...

class On(Operator):
    """Runs operators somewhere else, with the same draws. One that the place cannot run is an error at once. A sample that it cannot handle runs on the CPU, and is counted in `stats()`.

    Matches the same operators without it, exactly, but for audio on DPUs and [some spectra](../guides/cuda.md#what-runs-where) on a GPU.

    Args:
        place: "cpu", ["cuda"](../guides/cuda.md), [`fl.Pim(...)`](../guides/pim.md), or [`fl.Ray(...)`](../guides/ray.md).
        ops: The operators, in order.
    """

    def __init__(self, place: str | Pim | Ray, ops: Sequence[Operator]) -> None: ...

class Pad(Operator):
    """Adds a border.

    Matches torchvision, exactly.

    Args:
        padding: One width for all sides, (left and right, top and bottom), or (left, top, right, bottom). A negative one crops.
        fill: The constant outside the image: one value, one for each channel, or a dict of those by field.
        padding_mode: What lies outside, as in `numpy.pad`: "constant", "edge", "reflect" or "symmetric", which repeats the edge.
        field: Work on these fields only.
    """

    def __init__(self, padding: int | Sequence[int], fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, padding_mode: str = "constant", *, field: str | Sequence[str] | None = None) -> None: ...

class PadAudio(Operator):
    """Pads a shorter clip at its end. To pad only to the longest in a batch, use `PadBatch`.

    Matches `numpy.pad`, exactly.

    Args:
        length: In frames, of a waveform or of a spectrogram.
        seconds: In place of `length`, for a waveform.
        truncate: Whether a longer clip loses its end, so that all have one length and are stacked.
        padding_mode: As in `numpy.pad`: "constant", "edge", "reflect", or "wrap", which repeats the clip.
        fill: The constant.
        field: Work on these fields only.
    """

    def __init__(self, length: int | None = None, *, seconds: float | None = None, truncate: bool = False, padding_mode: str = "constant", fill: float = 0.0, field: str | Sequence[str] | None = None) -> None: ...

class PadBatch(Operator):
    """Pads each sample, at the end of every axis, to the largest in its batch, and stacks them. It adds `<field>_size`, the height and width before padding, for an image or a mask, and `<field>_length` for any other: audio's number of frames, or the size of the first axis. It comes after all steps on samples.

    Matches `numpy.pad`, exactly.

    Args:
        field: The fields. By default all images, masks and audio, and all arrays that would be listed.
        fill: What to pad with: one value, one for each channel, or a dict of those by field. Beside images, other fields get 0 unless a dict names them.
        multiple: Round the sides up to a multiple of this, or without images, the lengths.
    """

    def __init__(self, field: str | Sequence[str] | None = None, fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, multiple: int = 1) -> None: ...

class PadIfSmaller(Operator):
    """Pads on the right and at the bottom, where a side is shorter than `size`.

    Matches `numpy.pad`, exactly.

    Args:
        size: The least (height, width), or one number for both.
        fill: The constant outside the image: one value, one for each channel, or a dict of those by field.
        field: Work on these fields only.
    """

    def __init__(self, size: int | Sequence[int], fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, *, field: str | Sequence[str] | None = None) -> None: ...

class Preemphasis(Operator):
    """Boosts a waveform's high frequencies: y[i] = x[i] - coeff * x[i - 1].

    Matches torchaudio, within rounding.

    Args:
        coeff: The share of the value before.
        field: Work on these fields only.
    """

    def __init__(self, coeff: float = 0.97, *, field: str | Sequence[str] | None = None) -> None: ...

class RGB(Operator):
    """Makes a gray image RGB, and drops alpha. It serves sources that give decoded images of mixed kinds.

    Matches Pillow's `convert("RGB")`, exactly.

    Args:
        field: Work on these fields only.
    """

    def __init__(self, *, field: str | Sequence[str] | None = None) -> None: ...

class RandAugment(Operator):
    """Applies a few of 14 effects to a uint8 image, all at one magnitude. timm's policy of that name is `TimmRandAugment`.

    Matches torchvision's distribution, on Pillow's images. Each effect has the tolerance of its own operator.

    Args:
        num_ops: How many effects.
        magnitude: Their bin, from 0.
        num_magnitude_bins: How many magnitudes there are.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: As for `Pad`, from 0 to 255. A mask gets 0 unless a dict names it.
        field: Work on these fields only.
    """

    def __init__(self, num_ops: int = 2, magnitude: int = 9, num_magnitude_bins: int = 31, interpolation: str | int | Enum | Sequence[str | int | Enum] = "nearest", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomAdjustSharpness(Operator):
    """Sharpens or softens. The outermost pixels stay as they are.

    Matches Pillow's `ImageEnhance.Sharpness`, within 1 level.

    Args:
        sharpness_factor: 0 smooths, 1 changes nothing, and 2 sharpens.
        p: The probability of the change.
        field: Work on these fields only.
    """

    def __init__(self, sharpness_factor: float, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomAffine(Operator):
    """Shears, turns, scales and shifts the image at random, in one step. It keeps its size.

    Matches torchvision's geometry, with [the pixels of a warp](#warps).

    Args:
        degrees: The range of the angle, or the most either way. A positive one is clockwise.
        translate: The largest shift, as shares of the width and the height.
        scale: The range of the scale.
        shear: In degrees: the most either way along x, a range along x, or ranges along x and y.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: The constant outside the image: one value, one for each channel, or a dict of those by field.
        center: The (x, y) that stays in place, from the top left corner. By default the middle.
        padding_mode: What lies outside, as in `numpy.pad`: "constant", "edge", "reflect" or "symmetric", which repeats the edge.
        field: Work on these fields only.
    """

    def __init__(self, degrees: float | Sequence[float], translate: Sequence[float] | None = None, scale: Sequence[float] | None = None, shear: float | Sequence[float] | None = None, interpolation: str | int | Enum | Sequence[str | int | Enum] = "nearest", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, center: Sequence[float] | None = None, *, padding_mode: str = "constant", field: str | Sequence[str] | None = None) -> None: ...

class RandomApply(Operator):
    """Applies all of its operators, or none. If they work on batches, it draws once a batch.

    Matches torchvision's distribution.

    Args:
        transforms: The operators, in order.
        p: The probability that they are applied.
    """

    def __init__(self, transforms: Sequence[Operator], p: float = 0.5) -> None: ...

class RandomAutocontrast(Operator):
    """Stretches each channel of a uint8 image to reach from black to white.

    Matches Pillow's `ImageOps.autocontrast`, within 1 level.

    Args:
        p: The probability of the change.
        field: Work on these fields only.
    """

    def __init__(self, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomChoice(Operator):
    """Applies one of its operators. If they work on batches, it draws once a batch. The choices must give the same fields, types and channels. If they give different sizes, batches are lists.

    Matches torchvision's distribution.

    Args:
        transforms: The choices. A list is one choice, and an empty one does nothing.
        p: Their weights. By default all equal.
    """

    def __init__(self, transforms: Sequence[Operator | Sequence[Operator]], p: Sequence[float] | None = None) -> None: ...

class RandomCrop(Operator):
    """Pads, if asked to, and crops at a uniformly random place.

    Matches torchvision, exactly, for the same place.

    Args:
        size: The result's (height, width), or one number for a square.
        padding: As for `Pad`.
        pad_if_needed: Whether to pad an image that is too small. Otherwise it is a bad sample.
        fill: The constant outside the image: one value, one for each channel, or a dict of those by field.
        padding_mode: What lies outside, as in `numpy.pad`: "constant", "edge", "reflect" or "symmetric", which repeats the edge.
        field: Work on these fields only.
    """

    def __init__(self, size: int | Sequence[int], padding: int | Sequence[int] | None = None, pad_if_needed: bool = False, fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, padding_mode: str = "constant", *, field: str | Sequence[str] | None = None) -> None: ...

class RandomCropAudio(Operator):
    """Takes a stretch of time from a uniformly random place. A shorter clip is padded at its end.

    Matches slicing and `numpy.pad`, exactly.

    Args:
        length: In frames, of a waveform or of a spectrogram.
        seconds: In place of `length`, for a waveform.
        pad_if_needed: Whether a shorter clip is padded. Otherwise it stays shorter, and batches are lists.
        padding_mode: As in `numpy.pad`: "constant", "edge", "reflect", or "wrap", which repeats the clip.
        fill: The constant.
        field: Work on these fields only.
    """

    def __init__(self, length: int | None = None, *, seconds: float | None = None, pad_if_needed: bool = True, padding_mode: str = "constant", fill: float = 0.0, field: str | Sequence[str] | None = None) -> None: ...

class RandomEqualize(Operator):
    """Flattens the histogram of each channel of a uint8 image.

    Matches Pillow's `ImageOps.equalize`, exactly.

    Args:
        p: The probability of the change.
        field: Work on these fields only.
    """

    def __init__(self, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomErasing(Operator):
    """Overwrites a random box. If ten draws do not fit, it does nothing. It is as fast after `Normalize` as before `ToTensor`.

    Matches torchvision's distribution of boxes. The noise is a sum of eight uniform draws, whose distribution function is within 0.005 of the normal one.

    Args:
        p: The probability of an erasure.
        scale: The range of the box's share of the area.
        ratio: The range of its height over its width.
        value: One value, one for each channel, or "random" for standard normal noise.
        inplace: Has no effect: no copy is made either way.
        field: Work on these fields only.
    """

    def __init__(self, p: float = 0.5, scale: Sequence[float] = (0.02, 0.33), ratio: Sequence[float] = (0.3, 3.3), value: float | Sequence[float] | str = 0.0, inplace: bool = False, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomGain(Operator):
    """Changes a waveform's volume by a uniformly random number of decibels. It does not clip.

    Matches `torchaudio.functional.gain`, within rounding, for the same gain.

    Args:
        db: (low, high), or one number for that much either way.
        field: Work on these fields only.
    """

    def __init__(self, db: float | Sequence[float] = 6.0, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomGrayscale(Operator):
    """Takes the colour out, and keeps the number of channels.

    Matches Pillow's `convert("L")`, exactly.

    Args:
        p: The probability of the change.
        field: Work on these fields only.
    """

    def __init__(self, p: float = 0.1, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomHorizontalFlip(Operator):
    """Swaps left and right, at random.

    Matches torchvision, exactly.

    Args:
        p: The probability of a flip.
        keypoint_pairs: The numbers of the keypoints that a flip swaps, such as left and right eyes, or "coco" for its 17. By default those that a `Coco` file names left and right, and for other sources none.
        field: Work on these fields only.
    """

    def __init__(self, p: float = 0.5, *, keypoint_pairs: str | Sequence[Sequence[int]] | None = None, field: str | Sequence[str] | None = None) -> None: ...

class RandomInvert(Operator):
    """Makes a uint8 image its negative.

    Matches Pillow's `ImageOps.invert`, exactly.

    Args:
        p: The probability of the change.
        field: Work on these fields only.
    """

    def __init__(self, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomIoUCrop(Operator):
    """SSD's crop: one that holds a box's centre, and overlaps that box by a drawn amount. Boxes whose centres it misses become empty, so follow it with `SanitizeBoundingBoxes`. If 100 overlaps find no crop, the image stays whole.

    Matches torchvision's distribution.

    Args:
        min_scale: The least share of each side.
        max_scale: The most.
        min_aspect_ratio: The least width over height.
        max_aspect_ratio: The most.
        sampler_options: The overlaps to draw from, where 1 means no crop. By default 0, 0.1, 0.3, 0.5, 0.7, 0.9 and 1.
        trials: How many crops to try before another overlap is drawn.
        field: Work on these fields only.
    """

    def __init__(self, min_scale: float = 0.3, max_scale: float = 1.0, min_aspect_ratio: float = 0.5, max_aspect_ratio: float = 2.0, sampler_options: Sequence[float] | None = None, trials: int = 40, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomPerspective(Operator):
    """Moves each corner inwards by a random amount, as if the image were tilted.

    Matches torchvision's geometry, with [the pixels of a warp](#warps).

    Args:
        distortion_scale: How far a corner may move, as a share of half a side.
        p: The probability of a change.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: The constant outside the image: one value, one for each channel, or a dict of those by field.
        padding_mode: What lies outside, as in `numpy.pad`: "constant", "edge", "reflect" or "symmetric", which repeats the edge.
        field: Work on these fields only.
    """

    def __init__(self, distortion_scale: float = 0.5, p: float = 0.5, interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, *, padding_mode: str = "constant", field: str | Sequence[str] | None = None) -> None: ...

class RandomPhotometricDistort(Operator):
    """SSD's colour changes: each of the four, and a shuffle of the channels, with a probability. A change of contrast needs the whole image's mean, so before a crop it costs a full decode.

    Matches torchvision's distribution, and the pixels of `ColorJitter`.

    Args:
        brightness: The range of a factor.
        contrast: The same.
        saturation: The same.
        hue: The range of a share of a turn.
        p: The probability of each change.
        field: Work on these fields only.
    """

    def __init__(self, brightness: Sequence[float] = (0.875, 1.125), contrast: Sequence[float] = (0.5, 1.5), saturation: Sequence[float] = (0.5, 1.5), hue: Sequence[float] = (-0.05, 0.05), p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomPosterize(Operator):
    """Clears the low bits of a uint8 image.

    Matches Pillow's `ImageOps.posterize`, exactly.

    Args:
        bits: How many bits to keep.
        p: The probability of the change.
        field: Work on these fields only.
    """

    def __init__(self, bits: int, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomResizedCrop(Operator):
    """Crops a random area and aspect ratio, and resizes it. If ten draws do not fit, it takes the largest central crop with an allowed ratio.

    Matches torchvision's distribution of crops, and the pixels of `Resize`.

    Args:
        size: The result's (height, width), or one number for a square.
        scale: The range of the crop's share of the area.
        ratio: The range of its width over its height.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors. From a list, each sample draws one; "random" means bilinear or bicubic, as in timm.
        antialias: Whether to filter when shrinking. False does as torchvision does on tensors.
        field: Work on these fields only.
    """

    def __init__(self, size: int | Sequence[int], scale: Sequence[float] = (0.08, 1.0), ratio: Sequence[float] = (0.75, 1.3333333333333333), interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", antialias: bool | None = True, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomRotation(Operator):
    """Turns the image by a random angle, anticlockwise for a positive one.

    Matches torchvision's geometry, with [the pixels of a warp](#warps).

    Args:
        degrees: The range of the angle, or the most either way.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        expand: Whether the result grows to hold all of an image that turns about its middle. Batches are then lists.
        center: The (x, y) that stays in place, from the top left corner. By default the middle.
        fill: The constant outside the image: one value, one for each channel, or a dict of those by field.
        padding_mode: What lies outside, as in `numpy.pad`: "constant", "edge", "reflect" or "symmetric", which repeats the edge.
        field: Work on these fields only.
    """

    def __init__(self, degrees: float | Sequence[float], interpolation: str | int | Enum | Sequence[str | int | Enum] = "nearest", expand: bool = False, center: Sequence[float] | None = None, fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, *, padding_mode: str = "constant", field: str | Sequence[str] | None = None) -> None: ...

class RandomShortestSize(Operator):
    """Resizes so that the shorter side is one of several lengths.

    Matches torchvision's sizes, and the pixels of `Resize`.

    Args:
        min_size: The lengths to draw from.
        max_size: A limit for the longer side.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors. From a list, each sample draws one; "random" means bilinear or bicubic, as in timm.
        antialias: Whether to filter when shrinking. False does as torchvision does on tensors.
        field: Work on these fields only.
    """

    def __init__(self, min_size: int | Sequence[int], max_size: int | None = None, interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", antialias: bool | None = True, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomSolarize(Operator):
    """Inverts the bright values of a uint8 image.

    Matches Pillow's `ImageOps.solarize`, exactly.

    Args:
        threshold: The first value that is inverted, out of 255.
        p: The probability of the change.
        field: Work on these fields only.
    """

    def __init__(self, threshold: float, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomVerticalFlip(Operator):
    """Swaps top and bottom, at random.

    Matches torchvision, exactly.

    Args:
        p: The probability of a flip.
        keypoint_pairs: The numbers of the keypoints that a flip swaps, such as left and right eyes, or "coco" for its 17. By default those that a `Coco` file names left and right, and for other sources none.
        field: Work on these fields only.
    """

    def __init__(self, p: float = 0.5, *, keypoint_pairs: str | Sequence[Sequence[int]] | None = None, field: str | Sequence[str] | None = None) -> None: ...

class RandomZoom(Operator):
    """Zooms in or out about the middle, and keeps the size. The border that Keras calls "reflect" is "symmetric" here.

    Matches Keras's `RandomZoom`, with [the pixels of a warp](#warps).

    Args:
        factor: A range within (-1, 1), or the most either way. 0.2 shows 20% more of each side, and -0.2 shows 20% less.
        width_factor: If given, the width has a draw of its own.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: The constant outside the image: one value, one for each channel, or a dict of those by field.
        padding_mode: What lies outside, as in `numpy.pad`: "constant", "edge", "reflect" or "symmetric", which repeats the edge.
        field: Work on these fields only.
    """

    def __init__(self, factor: float | Sequence[float], width_factor: float | Sequence[float] | None = None, interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, *, padding_mode: str = "symmetric", field: str | Sequence[str] | None = None) -> None: ...

class RandomZoomOut(Operator):
    """Puts the image at a random place on a larger canvas. What a later crop leaves out is never made.

    Matches torchvision's distribution.

    Args:
        fill: The constant outside the image: one value, one for each channel, or a dict of those by field.
        side_range: The range of the canvas's sides, over the image's.
        p: The probability of a change.
        field: Work on these fields only.
    """

    def __init__(self, fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, side_range: Sequence[float] = (1.0, 4.0), p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class Rename(Operator):
    """Renames fields, all at once. An array that gets the name "image", "mask", "masks", "boxes", "keypoints" or "audio" becomes that. Boxes are then taken as XYXY in pixels; `Declare` states any other format.

    Matches the same done to a Python dict, exactly.

    Args:
        names: The new name for each old one.
    """

    def __init__(self, names: Mapping[str, str]) -> None: ...

class Resample(Operator):
    """Changes a waveform's sample rate, with a windowed sinc filter.

    Matches torchaudio's, computed in float64, within 1e-5 of the peak.

    Args:
        orig_freq: The rate that clips must have. By default each has its own.
        new_freq: The rate to give.
        resampling_method: The window: "sinc_interp_hann" or "sinc_interp_kaiser".
        lowpass_filter_width: Zero crossings to each side. More are sharper, and slower.
        rolloff: The cutoff, as a share of half the lower rate.
        beta: Of the Kaiser window. By default 14.77.
        field: Work on these fields only.
    """

    def __init__(self, orig_freq: int | None = None, new_freq: int = 16000, resampling_method: str = "sinc_interp_hann", lowpass_filter_width: int = 6, rolloff: float = 0.99, beta: float | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class Resize(Operator):
    """Resizes to an exact size, or keeps the aspect ratio. With one number the result's shape depends on the image, so batches are lists until a crop fixes it.

    Matches torchvision's sizes, and Pillow's `resize`: nearest exactly, bilinear within 2 levels, and bilinear and bicubic within 0.3 on average, without bias. All filters are within 2 levels where Pillow resamples across before down.

    Args:
        size: The result's (height, width), or one number for its shorter side, or None to make the longer side `max_size`.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors. From a list, each sample draws one; "random" means bilinear or bicubic, as in timm.
        max_size: A limit for the longer side.
        antialias: Whether to filter when shrinking. False does as torchvision does on tensors.
        field: Work on these fields only.
    """

    def __init__(self, size: int | Sequence[int] | None, interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", max_size: int | None = None, antialias: bool | None = True, *, field: str | Sequence[str] | None = None) -> None: ...

class SanitizeBoundingBoxes(Operator):
    """Drops crowds, and boxes that are too small or reach outside the image. Their labels, masks, keypoints and [other entries](../guides/detection.md#dropping-objects) go with them.

    Matches torchvision, exactly, with `keep_crowds=True`.

    Args:
        min_size: The shortest side to keep.
        min_area: The smallest area to keep.
        labels_getter: The labels, and any other fields that have an entry for each box. "default" stands for all arrays with "label" in their names.
        keep_crowds: Whether to keep the boxes that "iscrowd" marks, for a loss or a metric that ignores them itself.
    """

    def __init__(self, min_size: float = 1.0, min_area: float = 1.0, labels_getter: str | Sequence[str] | None = "default", *, keep_crowds: bool = False) -> None: ...

class ScaleJitter(Operator):
    """Resizes to fit a target, times a random factor: large-scale jitter.

    Matches torchvision's distribution of sizes, and the pixels of `Resize`.

    Args:
        target_size: The (width, height) to fit, in that order as in torchvision.
        scale_range: The range of the factor.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors. From a list, each sample draws one; "random" means bilinear or bicubic, as in timm.
        antialias: Whether to filter when shrinking. False does as torchvision does on tensors.
        field: Work on these fields only.
    """

    def __init__(self, target_size: Sequence[int], scale_range: Sequence[float] = (0.1, 2.0), interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", antialias: bool | None = True, *, field: str | Sequence[str] | None = None) -> None: ...

class SpecAugment(Operator):
    """Applies several masks in time and in frequency. It does not warp time.

    Matches torchaudio's distribution.

    Args:
        n_time_masks: How many in time.
        time_mask_param: A mask's number of frames is uniform, and less than this.
        n_freq_masks: How many in frequency.
        freq_mask_param: A mask's number of bands is uniform, and less than this.
        iid_masks: Whether each channel has masks of its own. Each sample always has.
        p: The largest share of the axis that a mask may cover.
        zero_masking: Whether to write 0, and not the clip's mean.
        field: Work on these fields only.
    """

    def __init__(self, n_time_masks: int, time_mask_param: int, n_freq_masks: int, freq_mask_param: int, iid_masks: bool = True, p: float = 1.0, zero_masking: bool = False, *, field: str | Sequence[str] | None = None) -> None: ...

class Spectrogram(Operator):
    """Turns a waveform into a spectrogram of shape (bins, frames), after any axis of channels. A clip that is shorter than a frame is padded to one.

    Matches torchaudio, within 1e-5 of the peak power.

    Args:
        n_fft: The size of a frame, which gives n_fft // 2 + 1 bins.
        win_length: The window's length. By default `n_fft`.
        hop_length: How far apart frames are. By default half a window.
        pad: How many zeros to add at each end first.
        window_fn: "hann", "hamming", "blackman", "bartlett" or "ones", or PyTorch's function of that name.
        power: 1 for magnitudes, 2 for powers.
        normalized: True or "window" divides by the window's norm, and "frame_length" by the root of `n_fft`.
        wkwargs: {"periodic": False} for a symmetric window.
        center: Whether to pad by half a frame, so that frames are centred on hops.
        pad_mode: For that: "reflect", "constant", "replicate" or "circular".
        onesided: It cannot be False.
        field: Work on these fields only.
    """

    def __init__(self, n_fft: int = 400, win_length: int | None = None, hop_length: int | None = None, pad: int = 0, window_fn: object = "hann", power: float = 2.0, normalized: bool | str = False, wkwargs: Mapping[str, bool] | None = None, center: bool = True, pad_mode: str = "reflect", onesided: bool | None = True, *, field: str | Sequence[str] | None = None) -> None: ...

class Speed(Operator):
    """Plays a waveform faster or slower, which changes its pitch too.

    Matches torchaudio, as `Resample` does.

    Args:
        orig_freq: The clips' sample rate.
        factor: Above 1 is faster.
        field: Work on these fields only.
    """

    def __init__(self, orig_freq: int, factor: float, *, field: str | Sequence[str] | None = None) -> None: ...

class SpeedPerturbation(Operator):
    """Applies `Speed` with one of several factors, each as likely.

    Matches torchaudio, as `Resample` does, for the same factor.

    Args:
        orig_freq: The clips' sample rate.
        factors: Such as (0.9, 1.0, 1.1).
        field: Work on these fields only.
    """

    def __init__(self, orig_freq: int, factors: Sequence[float], *, field: str | Sequence[str] | None = None) -> None: ...

class Stack(Operator):
    """Says that all samples have one shape, so that a batch holds them as one array and not as a list. A sample of another shape is an error.

    Matches `numpy.stack`, exactly.

    Args:
        field: The fields. By default all images, masks and audio, and all arrays that would be listed.
    """

    def __init__(self, field: str | Sequence[str] | None = None) -> None: ...

class TimeMasking(Operator):
    """Overwrites a random stretch of a spectrogram's frames.

    Matches torchaudio's distribution.

    Args:
        time_mask_param: A mask's number of frames is uniform, and less than this.
        iid_masks: Whether each channel has masks of its own. Each sample always has.
        p: The largest share of the axis that a mask may cover.
        mask_value: What to write.
        field: Work on these fields only.
    """

    def __init__(self, time_mask_param: int, iid_masks: bool = False, p: float = 1.0, *, mask_value: float = 0.0, field: str | Sequence[str] | None = None) -> None: ...

class TimmRandAugment(Operator):
    """timm's RandAugment, for a uint8 image. It is another policy than torchvision's: magnitudes go to 10 and vary, and each effect is skipped half of the time.

    Matches the distribution of timm's `rand_augment_transform`. Each effect has the tolerance of its own operator. The blur of `t3a` is a true Gaussian, where Pillow's is made of boxes.

    Args:
        config: timm's string, with any of m, mstd, mmax, n, p, inc, and t3a, t3aw or tweights.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: As for `Pad`, from 0 to 255. A mask gets 0 unless a dict names it.
        field: Work on these fields only.
    """

    def __init__(self, config: str = "rand-m9-mstd0.5-inc1", interpolation: str | int | Enum | Sequence[str | int | Enum] = "random", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 128, *, field: str | Sequence[str] | None = None) -> None: ...

class ToDtype(Operator):
    """Changes the type of the images, or of any fields that are named. Unlike `ToTensor`, it leaves the layout alone.

    Matches torchvision: exactly without `scale`, except that integers saturate, and with it to within one rounding.

    Args:
        dtype: A type, such as "float32" or `torch.int64`, or a dict of them by field.
        scale: Whether white stays white: 255 becomes 1.0. Only images are ever scaled.
        field: Work on these fields only.
    """

    def __init__(self, dtype: object, scale: bool = False, *, field: str | Sequence[str] | None = None) -> None: ...

class ToTensor(Operator):
    """Sets the images' type and layout. Integers become floats from 0 to 1, but an image that holds floats already is not scaled. Masks keep their values and type.

    Matches torchvision's `ToTensor`, then `.to(dtype)`, exactly.

    Args:
        dtype: "uint8", "float16", "bfloat16" or "float32", or a framework's own name for one, such as `torch.float16`. None keeps the type.
        layout: "CHW" or "HWC".
        field: Work on these fields only.
    """

    def __init__(self, dtype: object = "float32", layout: str = "CHW", *, field: str | Sequence[str] | None = None) -> None: ...

class TrimSilence(Operator):
    """Cuts the silence from both ends of a waveform. A clip that is all silence stays whole. Of several fields, the first decides.

    Matches `librosa.effects.trim`, exactly.

    Args:
        top_db: A frame is silent if it is this many decibels below the loudest.
        frame_length: How many values make a frame.
        hop_length: How far apart frames are.
        field: Work on these fields only.
    """

    def __init__(self, top_db: float = 60.0, frame_length: int = 2048, hop_length: int = 512, *, field: str | Sequence[str] | None = None) -> None: ...

class TrivialAugmentWide(Operator):
    """Applies one of 14 effects to a uint8 image, at a random magnitude.

    Matches torchvision's distribution, on Pillow's images. Each effect has the tolerance of its own operator.

    Args:
        num_magnitude_bins: How many magnitudes there are.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: As for `Pad`, from 0 to 255. A mask gets 0 unless a dict names it.
        field: Work on these fields only.
    """

    def __init__(self, num_magnitude_bins: int = 31, interpolation: str | int | Enum | Sequence[str | int | Enum] = "nearest", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class Views(Operator):
    """Makes several versions of a sample from one decode, each with draws of its own. The image or the audio gives way to a field for each view. Masks, other images, and boxes with their labels go through each view too, and come out as `<view>_<field>`. Other fields stay as they are. A later step, such as `ToTensor`, works on all views with the same draws, so keep random steps inside them.

    Matches each view's operators, run alone.

    Args:
        views: The operators of each view, by its name. The name keys its draws.
        field: The fields that go through each view, in place of all images and masks.
    """

    def __init__(self, views: Mapping[str, Sequence[Operator]], *, field: str | Sequence[str] | None = None) -> None: ...

class Vol(Operator):
    """Changes a waveform's volume, and clips it to plus and minus 1.

    Matches torchaudio, within rounding.

    Args:
        gain: A ratio, or decibels.
        gain_type: "amplitude", "power" or "db".
        field: Work on these fields only.
    """

    def __init__(self, gain: float, gain_type: str = "amplitude", *, field: str | Sequence[str] | None = None) -> None: ...
