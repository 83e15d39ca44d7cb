# Generated from the declarations in src/ops by `./run format`. Do not edit.

from collections.abc import Mapping, Sequence
from enum import Enum

from feedline._operator import Operator
from feedline.places import Pim, Processes, Ray

__all__ = [
    "AddNoise",
    "AmplitudeToDB",
    "AutoAugment",
    "CenterCrop",
    "CenterCropAudio",
    "ColorJitter",
    "ConvertBoundingBoxFormat",
    "Crop",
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
    "RandomBrightnessContrast",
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
    "TimmAutoAugment",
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
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, snr: float | Sequence[float] = (10.0, 30.0), *, field: str | Sequence[str] | None = None) -> None: ...

class AmplitudeToDB(Operator):
    """Converts a spectrogram to decibels. Values below 1e-10 are first raised to 1e-10.

    Matches torchaudio, within 1e-4 dB.

    Args:
        stype: What the values are: "power" or "magnitude".
        top_db: If given, values are clamped to at most this many decibels below the clip's largest.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, stype: str = "power", top_db: float | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class AutoAugment(Operator):
    """Applies one of a policy's 25 learned pairs of transforms to a uint8 image.

    Matches torchvision's distribution on Pillow images. Each transform has the tolerance of the operator that does it alone.

    Args:
        policy: "imagenet", "cifar10" or "svhn", or torchvision's constant for one.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: The value for pixels outside the image, from 0 to 255, as for `Pad`. A mask gets 0 unless a dict names it.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, policy: str | Enum = "imagenet", interpolation: str | int | Enum | Sequence[str | int | Enum] = "nearest", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class CenterCrop(Operator):
    """Crops the centre of the image. An image that is too small is padded with zeros.

    Matches torchvision, exactly.

    Args:
        size: The result's (height, width), or one number for a square.
        rounding: How to round an offset that ends in a half. "even" is torchvision's rule. "trunc" rounds towards zero, as Albumentations does. "floor" rounds down, which differs from "trunc" only in putting an odd pixel of padding at the top or left.
        pad_if_needed: Whether to pad an image that is smaller than the crop. Otherwise it fails with a `DataError`.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, size: int | Sequence[int], *, rounding: str = "even", pad_if_needed: bool = True, field: str | Sequence[str] | None = None) -> None: ...

class CenterCropAudio(Operator):
    """Crops the middle of a waveform or a spectrogram, in time. A shorter clip is padded at both ends. If the difference in length is odd, the extra frame is cut from the end, or added there.

    Matches slicing and `numpy.pad`, exactly.

    Args:
        length: The length in frames: a waveform's samples, or a spectrogram's time steps.
        seconds: The length in seconds, instead of `length`. Only for a waveform.
        pad_if_needed: Whether to pad a shorter clip. If not, lengths vary, so a batch holds a list of clips.
        padding_mode: How to pad, as in `numpy.pad`: "constant", "edge", "reflect", or "wrap", which repeats the clip.
        fill: The value for constant padding.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, length: int | None = None, *, seconds: float | None = None, pad_if_needed: bool = True, padding_mode: str = "constant", fill: float = 0.0, field: str | Sequence[str] | None = None) -> None: ...

class ColorJitter(Operator):
    """Changes brightness, contrast, saturation and hue by random amounts, in a random order.

    Matches torchvision, within 1 level for each of the four changes. Hue is compared with its transform on tensors, since the one on Pillow images rounds to 8-bit HSV.

    Args:
        brightness: The range (low, high) of the brightness factor, or one number x for (max(0, 1 - x), 1 + x).
        contrast: The range of the contrast factor, likewise.
        saturation: The range of the saturation factor, likewise.
        hue: The range of the hue's shift, as a fraction of a full turn from -0.5 to 0.5, or one number x for (-x, x).
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, brightness: float | Sequence[float] | None = None, contrast: float | Sequence[float] | None = None, saturation: float | Sequence[float] | None = None, hue: float | Sequence[float] | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class ConvertBoundingBoxFormat(Operator):
    """Converts boxes to another format. Later steps keep that format.

    Matches torchvision's `box_convert`, to within rounding.

    Args:
        format: "XYXY" (corners), "XYWH" (top left and size), "CXCYWH" (centre and size) or "YXYX" (corners, as TensorFlow has them).
        normalize: Whether to give coordinates as fractions of the image's width and height, instead of pixels.
        source_format: The boxes' current format, for a dataset that gives plain arrays which are not XYXY. It is an error if the boxes are known to have another format.
    """

    def __init__(self, format: str | Enum, *, normalize: bool = False, source_format: str | Enum | None = None) -> None: ...

class Crop(Operator):
    """Crops a fixed rectangle. Any part of it that lies outside the image is zeros.

    Matches torchvision's `functional.crop`, exactly.

    Args:
        top: The rectangle's first row.
        left: Its first column.
        height: Its number of rows.
        width: Its number of columns.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, top: int, left: int, height: int, width: int, *, field: str | Sequence[str] | None = None) -> None: ...

class CutMix(Operator):
    """Pastes a random box into each image from another sample in the batch, and blends their labels in proportion to area. After `PadBatch`, the padding counts as area. In all else it behaves like `MixUp`.

    Matches torchvision, exactly, and timm's label smoothing.

    Args:
        alpha: The weight that a sample keeps is drawn from Beta(alpha, alpha), once for each batch.
        num_classes: The number of classes. Required if the labels are class indices.
        labels_getter: The name of the labels' field. "default" means "label", and None means that there are no labels.
        label_smoothing: The fraction of a label's weight that is spread evenly over all classes.
        partner: Which sample of the batch to mix with: "previous", as in torchvision, or "mirror", as in timm, which pairs the first with the last. Use "mirror" with `RepeatedAugmentation`, whose repeats may be neighbours.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, *, alpha: float = 1.0, num_classes: int | None = None, labels_getter: str | None = "default", label_smoothing: float = 0.0, partner: str = "previous", field: str | Sequence[str] | None = None) -> None: ...

class Declare(Operator):
    """Declares which fields are boxes, keypoints, masks or images, so that geometric steps [move them with the image](../guides/detection.md#declaring-fields), and which are plain data to leave alone. It must come before any geometric step. Boxes and keypoints become float32, and keep their names and their format.

    Matches the way torchvision's transforms treat `BoundingBoxes`, `KeyPoints` and `Mask`.

    Args:
        boxes: The fields that hold boxes, of shape (N, 4) or flattened. A dict such as `{"boxes": [a, b, c, d]}` joins four fields, each with one coordinate, into the new field "boxes".
        format: The boxes' format, which is required with `boxes`: "XYXY", "XYWH", "CXCYWH" or "YXYX", as for `ConvertBoundingBoxFormat`.
        keypoints: The fields that hold keypoints, of shape (..., K, 2), or (..., K, 3) with a visibility. A dict joins fields, as for `boxes`.
        keypoint_format: "XY" or "XYV". Required for flattened keypoints, whose last axis holds all of an object's numbers.
        normalized: Whether the boxes and keypoints are fractions of the image's width and height.
        mask: The fields that hold segmentation masks: arrays or decoded images with a class for each pixel.
        masks: The fields that hold instance masks: arrays of shape (N, H, W), with one mask for each object.
        image: The fields that hold images: arrays or decoded files.
        plain: The fields that only look like annotations, and must stay as they are.
        annotated_upright: True if the annotations refer to the image after its EXIF orientation is applied, which requires `DecodeImage(exif=True)`. False if they refer to the pixels as stored.
    """

    def __init__(self, *, boxes: str | Sequence[str] | Mapping[str, Sequence[str]] | None = None, format: str | Enum | None = None, keypoints: str | Sequence[str] | Mapping[str, Sequence[str]] | None = None, keypoint_format: str | None = None, normalized: bool = False, mask: str | Sequence[str] | None = None, masks: str | Sequence[str] | None = None, image: str | Sequence[str] | None = None, plain: str | Sequence[str] | None = None, annotated_upright: bool | None = None) -> None: ...

class DecodeAudio(Operator):
    """Decodes WAV, FLAC, Ogg (Vorbis or Opus), MP3, AIFF, AU, CAF or NIST SPHERE to float32, with full scale at 1. The format is detected from the bytes, not from the file's name. Only the part of a long clip that later steps use is decoded.

    Matches `soundfile.read`: exactly for the lossless formats, and within 1e-5 for the lossy formats.

    Args:
        sample_rate: The rate to resample to, with the default filter of `Resample`. None keeps each file's own rate, and adds it to the sample as the field "sample_rate".
        mono: Whether to average the channels, which gives the shape (frames,). Otherwise the shape is (channels, frames), and a batch holds a list of clips.
        field: The fields to decode.
    """

    def __init__(self, sample_rate: int | None = None, mono: bool = True, *, field: str | Sequence[str] = "audio") -> None: ...

class DecodeImage(Operator):
    """Decodes JPEG, PNG, WebP, AVIF, GIF, TIFF, BMP or binary PNM to an HWC image. The format is detected from the bytes, not from the file's name. An animation or a multi-page file gives its first frame. For a JPEG, only the pixels that later steps use are computed.

    Matches Pillow's `Image.open(file).convert(mode)`, exactly, or for AVIF within 3 levels. 16-bit gray is scaled to 8 bits, where Pillow clips it.

    Args:
        mode: "RGB", "RGBA", "L" (gray), "LA", or torchvision's name for one of them. "UNCHANGED" keeps each file's own channels, but converts a palette or CMYK to RGB. Channels then vary, so a batch holds a list of images.
        exif: Whether to turn the image upright by its EXIF orientation. Its masks, boxes and keypoints turn with it. "image_only" turns just the image, for a dataset of your own whose annotations are upright already. Files from Hugging Face datasets are always turned, as that library does.
        dtype: "uint8", or "uint16", which keeps all bits of 16-bit files and widens the others. By default "uint8", or the file's own type with "UNCHANGED".
        dct_scaling: Whether a JPEG may be decoded at 1/2, 1/4 or 1/8 of its size, provided that the next resize still shrinks it by a factor of 2 or more. This is faster for camera photos, but approximate: on average, the result is within 1 level of the exact one.
        max_pixels: An image with more pixels than this fails with a `DataError`.
        field: The field to decode. One called "mask" becomes a mask. So does a second image that is gray and has a name such as "label" or "seg.png". A file with a palette gives its colours; use `DecodeMask` to get its indices.
    """

    def __init__(self, mode: str | Enum = "RGB", exif: bool | str = False, *, dtype: object = None, dct_scaling: bool = False, max_pixels: int = 134217728, field: str = "image") -> None: ...

class DecodeMask(Operator):
    """Decodes an image of class labels to a mask of shape (H, W). A PNG, GIF, BMP or 8-bit TIFF with a palette gives its indices. A gray file gives its values, as uint16 if it has 16 bits and otherwise as uint8. An RGB file counts as gray if its channels are equal, and otherwise fails with a `DataError`. If only the alpha channel varies, it is the mask; otherwise it is dropped.

    Matches Pillow's `numpy.asarray(Image.open(file))`, exactly. A 1-bit file gives 0 for black and 1 for white, except that a 1-bit BMP gives its palette indices. As in Pillow, PNM files and gray files of 2 or 4 bits are scaled to the full range.

    Args:
        max_pixels: A mask with more pixels than this fails with a `DataError`.
        field: The field to decode.
    """

    def __init__(self, *, max_pixels: int = 134217728, field: str = "mask") -> None: ...

class DecodeRaw(Operator):
    """Interprets bytes as an array of little-endian numbers. A sample with the wrong number of bytes fails with a `DataError`.

    Matches `numpy.frombuffer(bytes, dtype).reshape(shape)`, exactly.

    Args:
        shape: The array's shape, as it is stored.
        dtype: The array's element type.
        layout: How an image is stored: "HWC" or "CHW". The result is HWC either way, as with any decoder.
        field: The field to decode. One called "image", "mask" or "audio" becomes an image, a mask or audio. Any other becomes a plain array.
    """

    def __init__(self, shape: int | Sequence[int], dtype: object = "uint8", *, layout: str = "HWC", field: str = "image") -> None: ...

class Dilate(Operator):
    """Replaces each value by the largest in a box around it, in each channel separately.

    Matches SciPy's `maximum_filter`, exactly.

    Args:
        kernel_size: The box's (height, width), or one number for a square.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, kernel_size: int | Sequence[int], *, field: str | Sequence[str] | None = None) -> None: ...

class Drop(Operator):
    """Removes fields. Pixels that no earlier step has needed are never computed.

    Matches the same operation on a Python dict, exactly.

    Args:
        fields: The names of the fields to remove.
    """

    def __init__(self, fields: str | Sequence[str]) -> None: ...

class Erode(Operator):
    """Replaces each value by the smallest in a box around it, in each channel separately.

    Matches SciPy's `minimum_filter`, exactly.

    Args:
        kernel_size: The box's (height, width), or one number for a square.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, kernel_size: int | Sequence[int], *, field: str | Sequence[str] | None = None) -> None: ...

class FrequencyMasking(Operator):
    """Masks a random range of a spectrogram's frequency bands.

    Matches torchaudio's distribution.

    Args:
        freq_mask_param: The limit for a mask's number of bands, which is drawn uniformly and is less than this.
        iid_masks: Whether each channel draws its own masks. Each sample always does.
        mask_value: The value that masked entries get.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, freq_mask_param: int, iid_masks: bool = False, *, mask_value: float = 0.0, field: str | Sequence[str] | None = None) -> None: ...

class GaussianBlur(Operator):
    """Blurs with a Gaussian whose standard deviation is drawn from `sigma`. The border is reflected.

    Matches SciPy's `gaussian_filter`, without bias: within 1 level for kernel sizes up to 101, and within 3 levels for larger ones.

    Args:
        kernel_size: The kernel's odd (width, height), in that order as in torchvision, or one number for a square.
        sigma: The standard deviation in pixels, or its range.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] = (0.1, 2.0), *, field: str | Sequence[str] | None = None) -> None: ...

class Grayscale(Operator):
    """Converts a gray or RGB image to gray.

    Matches Pillow's `convert("L")`, exactly.

    Args:
        num_output_channels: 1, or 3 for three equal channels.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, num_output_channels: int = 1, *, field: str | Sequence[str] | None = None) -> None: ...

class Letterbox(Operator):
    """Resizes to fit `size` with the same aspect ratio, and pads the rest, as YOLO does.

    Matches `Resize` to the rounded size, then `Pad`, exactly.

    Args:
        size: The result's (height, width), or one number for a square.
        fill: The padding value, as for `Pad`. A mask gets 0 unless a dict names it.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one of them. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors. Given a list, each sample draws one filter from it. "random" draws bilinear or bicubic, as in timm.
        antialias: Whether to antialias when shrinking. False behaves as it does in torchvision on tensors.
        center: Whether to centre the image. Otherwise it goes at the top left.
        scale_up: Whether a smaller image is enlarged.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, size: int | Sequence[int], fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 114, interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", antialias: bool | None = True, *, center: bool = True, scale_up: bool = True, field: str | Sequence[str] | None = None) -> None: ...

class MFCC(Operator):
    """Turns a waveform into mel-frequency cepstral coefficients, of shape (n_mfcc, frames).

    Matches torchaudio, within 1e-4 of the largest coefficient.

    Args:
        sample_rate: The sample rate that every clip must have.
        n_mfcc: How many coefficients to keep.
        dct_type: The type of the cosine transform. Only 2 is supported.
        norm: "ortho" for an orthonormal transform.
        log_mels: Whether to take `ln(x + 1e-6)` of the mel bands. Otherwise they become decibels, clamped to 80 below the largest.
        melkwargs: Arguments for `MelSpectrogram`.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, sample_rate: int = 16000, n_mfcc: int = 40, dct_type: int = 2, norm: str | None = "ortho", log_mels: bool = False, melkwargs: Mapping[str, object] | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class MatchAnchors(Operator):
    """Makes SSD's training targets. Each anchor is matched to the box that it overlaps most, if that overlap reaches `threshold`, and each box is also matched to its best anchor. The boxes and "labels" become stacked arrays with one row for each anchor. An anchor without a box gets zeros and the background label. Boxes that are empty or that "iscrowd" marks are ignored.

    Matches torchvision's `SSDMatcher`, exactly, and its `BoxCoder` to within rounding.

    Args:
        anchors: Rows of (left, top, right, bottom) in pixels, or "ssd300" for the 8,732 anchors of torchvision's `ssd300_vgg16`.
        threshold: The minimum intersection over union for a match.
        weights: The weights of the four regression targets, as in `BoxCoder`: the centre's shift in x and y, in units of the anchor's sides, and the logarithms of the width's and height's ratios. None gives the matched boxes without encoding them.
        background: The label of an anchor without a box.
    """

    def __init__(self, anchors: object, threshold: float = 0.5, weights: Sequence[float] | None = (10.0, 10.0, 5.0, 5.0), background: int = 0) -> None: ...

class MelScale(Operator):
    """Sums a spectrogram's frequency bins into triangular mel bands. A band so narrow that it falls between two bins is 0.

    Matches torchaudio, with the tolerance of `MelSpectrogram`.

    Args:
        n_mels: The number of mel bands.
        sample_rate: The sample rate that every clip must have.
        f_min: Where the lowest band starts, in Hz.
        f_max: Where the highest band ends, in Hz. By default, half the sample rate.
        n_stft: The input's number of frequency bins.
        norm: "slaney" scales all bands to the same area. None gives them the same height.
        mel_scale: "htk", or "slaney" as in librosa.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, n_mels: int = 128, sample_rate: int = 16000, f_min: float = 0.0, f_max: float | None = None, n_stft: int = 201, norm: str | None = None, mel_scale: str = "htk", *, field: str | Sequence[str] | None = None) -> None: ...

class MelSpectrogram(Operator):
    """Applies `Spectrogram` and then `MelScale`. The result has the shape (n_mels, frames).

    Matches torchaudio and librosa, within 1e-5 of the peak power. torchaudio is run in float64 for this, since its own filters have rounding errors of about that size.

    Args:
        sample_rate: The sample rate that every clip must have.
        n_fft: The size of a frame, which gives `n_fft // 2 + 1` frequency bins.
        win_length: The window's length. By default `n_fft`.
        hop_length: The distance between frames. By default, half of `win_length`.
        f_min: Where the lowest band starts, in Hz.
        f_max: Where the highest band ends, in Hz. By default, half the sample rate.
        pad: How many zeros to add at each end first.
        n_mels: The number of mel bands.
        window_fn: "hann", "hamming", "blackman", "bartlett" or "ones", or PyTorch's function of that name.
        power: 1 for magnitudes, 2 for powers.
        normalized: True or "window" divides by the window's norm, and "frame_length" by the root of `n_fft`.
        wkwargs: Pass `{"periodic": False}` for a symmetric window.
        center: Whether to pad both ends by half a frame, so that frame t is centred on `t * hop_length`.
        pad_mode: How `center` pads: "reflect", "constant", "replicate" or "circular".
        onesided: Only the one-sided transform is supported, so False is an error.
        norm: "slaney" scales all bands to the same area. None gives them the same height.
        mel_scale: "htk", or "slaney" as in librosa.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, sample_rate: int = 16000, n_fft: int = 400, win_length: int | None = None, hop_length: int | None = None, f_min: float = 0.0, f_max: float | None = None, pad: int = 0, n_mels: int = 128, window_fn: object = "hann", power: float = 2.0, normalized: bool | str = False, wkwargs: Mapping[str, bool] | None = None, center: bool = True, pad_mode: str = "reflect", onesided: bool | None = True, norm: str | None = None, mel_scale: str = "htk", *, field: str | Sequence[str] | None = None) -> None: ...

class MixUp(Operator):
    """Blends each sample's images and label with those of another sample in the batch. If there are no images, it blends the audio. Labels become float32 class probabilities, even in a batch for which `RandomApply` skips this step. It works on whole batches, so it must come after all steps that work on samples.

    Matches torchvision, to about the last bit of float32, and timm's label smoothing.

    Args:
        alpha: The weight that a sample keeps is drawn from Beta(alpha, alpha), once for each batch.
        num_classes: The number of classes. Required if the labels are class indices.
        labels_getter: The name of the labels' field. "default" means "label", and None means that there are no labels.
        label_smoothing: The fraction of a label's weight that is spread evenly over all classes.
        partner: Which sample of the batch to mix with: "previous", as in torchvision, or "mirror", as in timm, which pairs the first with the last. Use "mirror" with `RepeatedAugmentation`, whose repeats may be neighbours.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, *, alpha: float = 1.0, num_classes: int | None = None, labels_getter: str | None = "default", label_smoothing: float = 0.0, partner: str = "previous", field: str | Sequence[str] | None = None) -> None: ...

class Normalize(Operator):
    """Computes `(x - mean) / std` for each channel in float32, and rounds the result to the image's type. It needs floats, so put it after `ToTensor`.

    Matches torchvision, exactly, in float32.

    Args:
        mean: The mean: one value, or one for each channel.
        std: The standard deviation: one value, or one for each channel.
        inplace: Has no effect: no copy is made either way.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, mean: float | Sequence[float], std: float | Sequence[float], inplace: bool = False, *, field: str | Sequence[str] | None = None) -> None: ...

class NormalizeAudio(Operator):
    """Computes `(x - mean) / std` for a waveform or a spectrogram.

    Matches NumPy, within rounding.

    Args:
        mean: The mean: one value for all bands.
        std: The standard deviation: one value for all bands.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, mean: float, std: float, *, field: str | Sequence[str] | None = None) -> None: ...

class On(Operator):
    """Runs operators in worker processes, on a GPU, on DPUs or on Ray workers, with the same random draws as on the CPU. An operator that the place cannot run is an error at construction. A sample that the place cannot handle runs on the CPU instead, and is counted in the loader's `stats()`.

    Matches the same operators without `On`, exactly, except for audio on DPUs and [some spectra](../guides/cuda.md#what-runs-where) on a GPU.

    Args:
        place: Where to run: "cpu", ["cuda"](../guides/cuda.md), [`fl.Processes(...)`](../guides/python-steps.md#run-it-on-all-cores), [`fl.Pim(...)`](../guides/pim.md), or [`fl.Ray(...)`](../guides/ray.md).
        ops: The operators, in order.
    """

    def __init__(self, place: str | Processes | Pim | Ray, ops: Sequence[Operator]) -> None: ...

class Pad(Operator):
    """Pads the image on all sides.

    Matches torchvision, exactly.

    Args:
        padding: The padding in pixels: one number for all sides, (left and right, top and bottom), or (left, top, right, bottom). A negative number crops.
        fill: The value for pixels outside the image: one number, one for each channel, or a dict of those by field name.
        padding_mode: How to fill pixels outside the image, as in `numpy.pad`: "constant", "edge", "reflect", or "symmetric", which reflects and repeats the edge pixel.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, padding: int | Sequence[int], fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, padding_mode: str = "constant", *, field: str | Sequence[str] | None = None) -> None: ...

class PadAudio(Operator):
    """Pads a shorter clip at its end. To pad only to the longest in a batch, use `PadBatch`.

    Matches `numpy.pad`, exactly.

    Args:
        length: The length in frames: a waveform's samples, or a spectrogram's time steps.
        seconds: The length in seconds, instead of `length`. Only for a waveform.
        truncate: Whether to cut the end off a longer clip, so that all clips have one length and a batch stacks them.
        padding_mode: How to pad, as in `numpy.pad`: "constant", "edge", "reflect", or "wrap", which repeats the clip.
        fill: The value for constant padding.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, length: int | None = None, *, seconds: float | None = None, truncate: bool = False, padding_mode: str = "constant", fill: float = 0.0, field: str | Sequence[str] | None = None) -> None: ...

class PadBatch(Operator):
    """Pads each sample at the end of every axis, to the largest shape in its batch, and stacks them. For an image or a mask it adds the field `<field>_size`, the height and width before padding. For any other field it adds `<field>_length`: the number of frames of audio, or else the size of the first axis. It must come after all steps that work on samples.

    Matches `numpy.pad`, exactly.

    Args:
        field: The names of the fields. By default, all images, masks and audio, and all arrays that a batch would hold as a list.
        fill: The padding value: one number, one for each channel, or a dict of those by field name. When images are padded, other fields get 0 unless a dict names them.
        multiple: The padded height and width are rounded up to a multiple of this. If there are no images, the lengths are.
    """

    def __init__(self, field: str | Sequence[str] | None = None, fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, multiple: int = 1) -> None: ...

class PadIfSmaller(Operator):
    """Pads on the right and at the bottom, where a side is shorter than `size`.

    Matches `numpy.pad`, exactly.

    Args:
        size: The minimum (height, width), or one number for both.
        fill: The value for pixels outside the image: one number, one for each channel, or a dict of those by field name.
        center: Whether to pad both ends of a side instead. An odd pixel goes at the bottom or right.
        padding_mode: How to fill pixels outside the image, as in `numpy.pad`: "constant", "edge", "reflect", or "symmetric", which reflects and repeats the edge pixel.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, size: int | Sequence[int], fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, *, center: bool = False, padding_mode: str = "constant", field: str | Sequence[str] | None = None) -> None: ...

class Preemphasis(Operator):
    """Boosts a waveform's high frequencies: `y[i] = x[i] - coeff * x[i - 1]`.

    Matches torchaudio, within rounding.

    Args:
        coeff: The coefficient of the previous value.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, coeff: float = 0.97, *, field: str | Sequence[str] | None = None) -> None: ...

class RGB(Operator):
    """Converts a gray image to RGB, and drops any alpha channel. Use it with a source whose decoded images have mixed modes.

    Matches Pillow's `convert("RGB")`, exactly.

    Args:
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, *, field: str | Sequence[str] | None = None) -> None: ...

class RandAugment(Operator):
    """Applies `num_ops` transforms, drawn from 14, to a uint8 image, all at the same magnitude. For timm's policy of this name, use `TimmRandAugment`.

    Matches torchvision's distribution on Pillow images. Each transform has the tolerance of the operator that does it alone.

    Args:
        num_ops: The number of transforms to apply.
        magnitude: The magnitude, from 0 to `num_magnitude_bins - 1`.
        num_magnitude_bins: The number of magnitude bins.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: The value for pixels outside the image, from 0 to 255, as for `Pad`. A mask gets 0 unless a dict names it.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, num_ops: int = 2, magnitude: int = 9, num_magnitude_bins: int = 31, interpolation: str | int | Enum | Sequence[str | int | Enum] = "nearest", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomAdjustSharpness(Operator):
    """Sharpens or softens the image. The outermost pixels are unchanged.

    Matches Pillow's `ImageEnhance.Sharpness`, within 1 level.

    Args:
        sharpness_factor: 0 smooths, 1 changes nothing, and 2 sharpens.
        p: The probability of applying the transform.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, sharpness_factor: float, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomAffine(Operator):
    """Applies a random shear, rotation, scale and translation, in one resampling. The image keeps its size.

    Matches torchvision's geometry. For the pixel values, see [Warps](#warps).

    Args:
        degrees: The range (low, high) of the angle in degrees, or one number x for (-x, x). A positive angle is clockwise.
        translate: The largest translation in x and y, as fractions of the width and the height.
        scale: The range of the scale factor.
        shear: The shear in degrees: one number x for (-x, x) along the x axis, two numbers for a range along x, or four for ranges along x and y.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: The value for pixels outside the image: one number, one for each channel, or a dict of those by field name.
        center: The point (x, y) that stays fixed, in pixels from the top left corner. By default, the image's centre.
        padding_mode: How to fill pixels outside the image, as in `numpy.pad`: "constant", "edge", "reflect", or "symmetric", which reflects and repeats the edge pixel.
        height_scale: A range for the height's own scale, which is drawn separately. `scale` is then the width's.
        rounding: How a shift is rounded to whole pixels: "even" to the nearest, or "trunc" towards zero, as Albumentations does.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, degrees: float | Sequence[float], translate: Sequence[float] | None = None, scale: Sequence[float] | None = None, shear: float | Sequence[float] | None = None, interpolation: str | int | Enum | Sequence[str | int | Enum] = "nearest", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, center: Sequence[float] | None = None, *, padding_mode: str = "constant", height_scale: Sequence[float] | None = None, rounding: str = "even", field: str | Sequence[str] | None = None) -> None: ...

class RandomApply(Operator):
    """Applies all of its operators with probability `p`, and otherwise none. If they work on batches, as `MixUp` does, it draws once for each batch.

    Matches torchvision's distribution.

    Args:
        transforms: The operators, in order.
        p: The probability that they are applied.
    """

    def __init__(self, transforms: Sequence[Operator], p: float = 0.5) -> None: ...

class RandomAutocontrast(Operator):
    """Stretches the values of each channel of a uint8 image to span 0 to 255.

    Matches Pillow's `ImageOps.autocontrast`, within 1 level.

    Args:
        p: The probability of applying the transform.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomBrightnessContrast(Operator):
    """Replaces each value x of a uint8 image by `x * (1 + contrast) + 255 * brightness`, rounded down, for a random contrast and brightness.

    Matches Albumentations, exactly, for the same draws.

    Args:
        brightness_limit: The range (low, high) of the brightness, from -1 to 1, or one number x for (-x, x).
        contrast_limit: The range of the contrast, likewise.
        p: The probability of a change.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, brightness_limit: float | Sequence[float] = 0.2, contrast_limit: float | Sequence[float] = 0.2, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomChoice(Operator):
    """Applies one of its operators, chosen at random. If they work on batches, as `MixUp` does, it draws once for each batch. All choices must give the same fields, types and numbers of channels. If they give different sizes, a batch holds a list instead of one array.

    Matches torchvision's distribution.

    Args:
        transforms: The choices. A nested list of operators is one choice, and an empty list does nothing.
        p: The weight of each choice. By default, all are equally likely.
    """

    def __init__(self, transforms: Sequence[Operator | Sequence[Operator]], p: Sequence[float] | None = None) -> None: ...

class RandomCrop(Operator):
    """Crops at a uniformly random position, after any padding.

    Matches torchvision, exactly, for the same position.

    Args:
        size: The result's (height, width), or one number for a square.
        padding: The padding to add before cropping, as for `Pad`.
        pad_if_needed: Whether to pad an image that is smaller than the crop. Otherwise it fails with a `DataError`.
        fill: The value for pixels outside the image: one number, one for each channel, or a dict of those by field name.
        padding_mode: How to fill pixels outside the image, as in `numpy.pad`: "constant", "edge", "reflect", or "symmetric", which reflects and repeats the edge pixel.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, size: int | Sequence[int], padding: int | Sequence[int] | None = None, pad_if_needed: bool = False, fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, padding_mode: str = "constant", *, field: str | Sequence[str] | None = None) -> None: ...

class RandomCropAudio(Operator):
    """Crops a waveform or a spectrogram in time, at a uniformly random position. A shorter clip is padded at its end.

    Matches slicing and `numpy.pad`, exactly.

    Args:
        length: The length in frames: a waveform's samples, or a spectrogram's time steps.
        seconds: The length in seconds, instead of `length`. Only for a waveform.
        pad_if_needed: Whether to pad a shorter clip. If not, lengths vary, so a batch holds a list of clips.
        padding_mode: How to pad, as in `numpy.pad`: "constant", "edge", "reflect", or "wrap", which repeats the clip.
        fill: The value for constant padding.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, length: int | None = None, *, seconds: float | None = None, pad_if_needed: bool = True, padding_mode: str = "constant", fill: float = 0.0, field: str | Sequence[str] | None = None) -> None: ...

class RandomEqualize(Operator):
    """Equalizes the histogram of each channel of a uint8 image.

    Matches Pillow's `ImageOps.equalize`, exactly.

    Args:
        p: The probability of applying the transform.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomErasing(Operator):
    """Overwrites a random rectangle. If none of ten drawn rectangles fits, it does nothing. It is as fast after `Normalize` as before `ToTensor`.

    Matches torchvision's distribution of rectangles. The noise is a sum of eight uniform draws, whose cumulative distribution is within 0.005 of the normal one.

    Args:
        p: The probability of an erasure.
        scale: The range of the rectangle's area, as a fraction of the image's.
        ratio: The range of the rectangle's ratio of height to width.
        value: The value to write: one number, one for each channel, "random" for standard normal noise, or "random_color" for one such draw for each channel.
        inplace: Has no effect: no copy is made either way.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, p: float = 0.5, scale: Sequence[float] = (0.02, 0.33), ratio: Sequence[float] = (0.3, 3.3), value: float | Sequence[float] | str = 0.0, inplace: bool = False, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomGain(Operator):
    """Changes a waveform's volume by a uniformly random number of decibels. It does not clip.

    Matches `torchaudio.functional.gain`, within rounding, for the same gain.

    Args:
        db: The range (low, high) of the gain in decibels, or one number x for (-x, x).
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, db: float | Sequence[float] = 6.0, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomGrayscale(Operator):
    """Converts the image to gray, and keeps its number of channels.

    Matches Pillow's `convert("L")`, exactly.

    Args:
        p: The probability of applying the transform.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, p: float = 0.1, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomHorizontalFlip(Operator):
    """Flips the image horizontally, with probability `p`.

    Matches torchvision, exactly.

    Args:
        p: The probability of a flip.
        keypoint_pairs: The pairs of keypoint indices that a flip swaps, such as the left and right eyes, or "coco" for COCO's 17 keypoints. By default, those that a `Coco` file names left and right, and none for other sources.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, p: float = 0.5, *, keypoint_pairs: str | Sequence[Sequence[int]] | None = None, field: str | Sequence[str] | None = None) -> None: ...

class RandomInvert(Operator):
    """Inverts the values of a uint8 image.

    Matches Pillow's `ImageOps.invert`, exactly.

    Args:
        p: The probability of applying the transform.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomIoUCrop(Operator):
    """SSD's crop. It draws a minimum overlap, and looks for a crop that contains some box's centre and overlaps that box by at least so much. Boxes whose centres are outside the crop become empty, so follow it with `SanitizeBoundingBoxes`. If no crop is found for 100 drawn overlaps, the image stays whole.

    Matches torchvision's distribution.

    Args:
        min_scale: The minimum length of each side, as a fraction of the image's.
        max_scale: The maximum length of each side, likewise.
        min_aspect_ratio: The minimum ratio of width to height.
        max_aspect_ratio: The maximum ratio of width to height.
        sampler_options: The minimum overlaps (intersection over union) to draw from, where 1 means no crop. By default 0, 0.1, 0.3, 0.5, 0.7, 0.9 and 1.
        trials: How many crops to try before another overlap is drawn.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, min_scale: float = 0.3, max_scale: float = 1.0, min_aspect_ratio: float = 0.5, max_aspect_ratio: float = 2.0, sampler_options: Sequence[float] | None = None, trials: int = 40, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomPerspective(Operator):
    """Moves each corner inwards by a random amount, as if the image were tilted.

    Matches torchvision's geometry. For the pixel values, see [Warps](#warps).

    Args:
        distortion_scale: How far a corner may move, as a fraction of half the side.
        p: The probability of applying the transform.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: The value for pixels outside the image: one number, one for each channel, or a dict of those by field name.
        padding_mode: How to fill pixels outside the image, as in `numpy.pad`: "constant", "edge", "reflect", or "symmetric", which reflects and repeats the edge pixel.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, distortion_scale: float = 0.5, p: float = 0.5, interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, *, padding_mode: str = "constant", field: str | Sequence[str] | None = None) -> None: ...

class RandomPhotometricDistort(Operator):
    """SSD's colour augmentation: changes brightness, contrast, saturation and hue, and shuffles the channels, each with probability `p`. A change of contrast needs the whole image's mean, so placing this before a crop costs a full decode.

    Matches torchvision's distribution, and the pixels of `ColorJitter`.

    Args:
        brightness: The range of the brightness factor.
        contrast: The range of the contrast factor.
        saturation: The range of the saturation factor.
        hue: The range of the hue's shift, as a fraction of a full turn.
        p: The probability of each change.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, brightness: Sequence[float] = (0.875, 1.125), contrast: Sequence[float] = (0.5, 1.5), saturation: Sequence[float] = (0.5, 1.5), hue: Sequence[float] = (-0.05, 0.05), p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomPosterize(Operator):
    """Clears the low bits of a uint8 image.

    Matches Pillow's `ImageOps.posterize`, exactly.

    Args:
        bits: How many bits to keep.
        p: The probability of applying the transform.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, bits: int, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomResizedCrop(Operator):
    """Crops a rectangle of random area and aspect ratio, and resizes it to `size`. If none of ten drawn rectangles fits, it takes the largest central crop with an allowed ratio.

    Matches torchvision's distribution of crops, and the pixels of `Resize`.

    Args:
        size: The result's (height, width), or one number for a square.
        scale: The range of the crop's area, as a fraction of the image's.
        ratio: The range of the crop's ratio of width to height.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one of them. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors. Given a list, each sample draws one filter from it. "random" draws bilinear or bicubic, as in timm.
        antialias: Whether to antialias when shrinking. False behaves as it does in torchvision on tensors.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, size: int | Sequence[int], scale: Sequence[float] = (0.08, 1.0), ratio: Sequence[float] = (0.75, 1.3333333333333333), interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", antialias: bool | None = True, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomRotation(Operator):
    """Rotates the image by a random angle. A positive angle is anticlockwise.

    Matches torchvision's geometry. For the pixel values, see [Warps](#warps).

    Args:
        degrees: The range (low, high) of the angle in degrees, or one number x for (-x, x).
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        expand: Whether to enlarge the result to hold the whole image, assuming a rotation about its centre. Sizes then vary, so a batch holds a list of images.
        center: The point (x, y) that stays fixed, in pixels from the top left corner. By default, the image's centre.
        fill: The value for pixels outside the image: one number, one for each channel, or a dict of those by field name.
        padding_mode: How to fill pixels outside the image, as in `numpy.pad`: "constant", "edge", "reflect", or "symmetric", which reflects and repeats the edge pixel.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, degrees: float | Sequence[float], interpolation: str | int | Enum | Sequence[str | int | Enum] = "nearest", expand: bool = False, center: Sequence[float] | None = None, fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, *, padding_mode: str = "constant", field: str | Sequence[str] | None = None) -> None: ...

class RandomShortestSize(Operator):
    """Resizes so that the shorter side has a length drawn from `min_size`, and keeps the aspect ratio.

    Matches torchvision's sizes, and the pixels of `Resize`.

    Args:
        min_size: The lengths to draw from.
        max_size: A limit for the longer side.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one of them. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors. Given a list, each sample draws one filter from it. "random" draws bilinear or bicubic, as in timm.
        antialias: Whether to antialias when shrinking. False behaves as it does in torchvision on tensors.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, min_size: int | Sequence[int], max_size: int | None = None, interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", antialias: bool | None = True, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomSolarize(Operator):
    """Inverts the bright values of a uint8 image.

    Matches Pillow's `ImageOps.solarize`, exactly.

    Args:
        threshold: Values from this one up are inverted, on a scale of 0 to 255.
        p: The probability of applying the transform.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, threshold: float, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomVerticalFlip(Operator):
    """Flips the image vertically, with probability `p`.

    Matches torchvision, exactly.

    Args:
        p: The probability of a flip.
        keypoint_pairs: The pairs of keypoint indices that a flip swaps, such as the left and right eyes, or "coco" for COCO's 17 keypoints. By default, those that a `Coco` file names left and right, and none for other sources.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, p: float = 0.5, *, keypoint_pairs: str | Sequence[Sequence[int]] | None = None, field: str | Sequence[str] | None = None) -> None: ...

class RandomZoom(Operator):
    """Zooms in or out about the centre, and keeps the image's size. What Keras calls a "reflect" border is "symmetric" here.

    Matches Keras's `RandomZoom`. For the pixel values, see [Warps](#warps).

    Args:
        factor: The range of the zoom, within (-1, 1), or one number x for (-x, x). 0.2 zooms out to show 20% more of each side, and -0.2 zooms in to show 20% less.
        width_factor: If given, the range of a separate zoom for the width. `factor` then applies only to the height.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: The value for pixels outside the image: one number, one for each channel, or a dict of those by field name.
        padding_mode: How to fill pixels outside the image, as in `numpy.pad`: "constant", "edge", "reflect", or "symmetric", which reflects and repeats the edge pixel.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, factor: float | Sequence[float], width_factor: float | Sequence[float] | None = None, interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, *, padding_mode: str = "symmetric", field: str | Sequence[str] | None = None) -> None: ...

class RandomZoomOut(Operator):
    """Puts the image at a random position on a larger canvas. The parts of the canvas that a later crop removes are never computed.

    Matches torchvision's distribution.

    Args:
        fill: The value for pixels outside the image: one number, one for each channel, or a dict of those by field name.
        side_range: The range of the canvas's size, as a multiple of the image's sides.
        p: The probability of zooming out.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, side_range: Sequence[float] = (1.0, 4.0), p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class Rename(Operator):
    """Renames fields, all at once, so two can swap names. An array that is renamed to "image", "mask", "masks", "boxes", "keypoints" or "audio" is treated as such from then on. Boxes are taken to be XYXY in pixels; use `Declare` for any other format.

    Matches the same operation on a Python dict, exactly.

    Args:
        names: The new name for each old one.
    """

    def __init__(self, names: Mapping[str, str]) -> None: ...

class Resample(Operator):
    """Changes a waveform's sample rate, with a windowed sinc filter.

    Matches torchaudio's result in float64, to within 1e-5 of the peak.

    Args:
        orig_freq: The sample rate that every clip must have. By default, each clip's own rate is used.
        new_freq: The sample rate of the result.
        resampling_method: The window: "sinc_interp_hann" or "sinc_interp_kaiser".
        lowpass_filter_width: The filter's number of zero crossings on each side. More make it sharper and slower.
        rolloff: The filter's cutoff, as a fraction of half the lower of the two rates.
        beta: The Kaiser window's shape parameter. By default 14.77.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, orig_freq: int | None = None, new_freq: int = 16000, resampling_method: str = "sinc_interp_hann", lowpass_filter_width: int = 6, rolloff: float = 0.99, beta: float | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class Resize(Operator):
    """Resizes to an exact size, or by one side while keeping the aspect ratio. In the second case the shape depends on the image, so a batch holds a list of images unless a later step, such as a crop, gives them one size.

    Matches torchvision's sizes, and the pixels of Pillow's `resize`. Nearest is exact, and bilinear is within 2 levels. Bilinear and bicubic are within 0.3 levels on average, without bias. All filters are within 2 levels whenever Pillow resamples horizontally before vertically.

    Args:
        size: The result's (height, width), or one number for its shorter side, or None to make the longer side `max_size`.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one of them. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors. Given a list, each sample draws one filter from it. "random" draws bilinear or bicubic, as in timm.
        max_size: A limit for the longer side.
        antialias: Whether to antialias when shrinking. False behaves as it does in torchvision on tensors.
        fit: Makes `size` a box, and keeps the aspect ratio: "inside" gives the largest image that fits in the box, and "outside" the smallest that covers it. Sides are rounded to the nearest pixel.
        fit_by: How `fit` computes a side: by "multiplying" with a scale, as Albumentations does, or by "dividing" by its inverse, as timm does. They can differ by a pixel where a side ends in a half.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, size: int | Sequence[int] | None, interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", max_size: int | None = None, antialias: bool | None = True, *, fit: str | None = None, fit_by: str = "multiplying", field: str | Sequence[str] | None = None) -> None: ...

class SanitizeBoundingBoxes(Operator):
    """Drops boxes that are too small, that reach outside the image, or that "iscrowd" marks. Their labels, masks, keypoints and [other per-object entries](../guides/detection.md#dropping-objects) are dropped with them.

    Matches torchvision, exactly, with `keep_crowds=True`.

    Args:
        min_size: The shortest side to keep.
        min_area: The smallest area to keep.
        labels_getter: The names of the labels' field, and of any other fields that have an entry for each box. "default" means all arrays with "label" in their names.
        keep_crowds: Whether to keep the boxes that "iscrowd" marks, for a loss or a metric that ignores them itself.
    """

    def __init__(self, min_size: float = 1.0, min_area: float = 1.0, labels_getter: str | Sequence[str] | None = "default", *, keep_crowds: bool = False) -> None: ...

class ScaleJitter(Operator):
    """Large-scale jitter: resizes to fit `target_size` times a random factor, and keeps the aspect ratio.

    Matches torchvision's distribution of sizes, and the pixels of `Resize`.

    Args:
        target_size: The (width, height) to fit, in that order as in torchvision.
        scale_range: The range of the factor.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one of them. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors. Given a list, each sample draws one filter from it. "random" draws bilinear or bicubic, as in timm.
        antialias: Whether to antialias when shrinking. False behaves as it does in torchvision on tensors.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, target_size: Sequence[int], scale_range: Sequence[float] = (0.1, 2.0), interpolation: str | int | Enum | Sequence[str | int | Enum] = "bilinear", antialias: bool | None = True, *, field: str | Sequence[str] | None = None) -> None: ...

class SpecAugment(Operator):
    """Applies several masks in time and in frequency. It does not warp time.

    Matches torchaudio's distribution.

    Args:
        n_time_masks: The number of time masks.
        time_mask_param: The limit for a mask's number of frames, which is drawn uniformly and is less than this.
        n_freq_masks: The number of frequency masks.
        freq_mask_param: The limit for a mask's number of bands, which is drawn uniformly and is less than this.
        iid_masks: Whether each channel draws its own masks. Each sample always does.
        p: The largest fraction of the axis that a mask may cover.
        zero_masking: Whether masked entries get 0. Otherwise they get the clip's mean.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, n_time_masks: int, time_mask_param: int, n_freq_masks: int, freq_mask_param: int, iid_masks: bool = True, p: float = 1.0, zero_masking: bool = False, *, field: str | Sequence[str] | None = None) -> None: ...

class Spectrogram(Operator):
    """Turns a waveform into a spectrogram of shape (bins, frames), or (channels, bins, frames) if it has a channel axis. A clip that is shorter than one frame is padded to that length.

    Matches torchaudio, within 1e-5 of the peak power.

    Args:
        n_fft: The size of a frame, which gives `n_fft // 2 + 1` frequency bins.
        win_length: The window's length. By default `n_fft`.
        hop_length: The distance between frames. By default, half of `win_length`.
        pad: How many zeros to add at each end first.
        window_fn: "hann", "hamming", "blackman", "bartlett" or "ones", or PyTorch's function of that name.
        power: 1 for magnitudes, 2 for powers.
        normalized: True or "window" divides by the window's norm, and "frame_length" by the root of `n_fft`.
        wkwargs: Pass `{"periodic": False}` for a symmetric window.
        center: Whether to pad both ends by half a frame, so that frame t is centred on `t * hop_length`.
        pad_mode: How `center` pads: "reflect", "constant", "replicate" or "circular".
        onesided: Only the one-sided transform is supported, so False is an error.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, n_fft: int = 400, win_length: int | None = None, hop_length: int | None = None, pad: int = 0, window_fn: object = "hann", power: float = 2.0, normalized: bool | str = False, wkwargs: Mapping[str, bool] | None = None, center: bool = True, pad_mode: str = "reflect", onesided: bool | None = True, *, field: str | Sequence[str] | None = None) -> None: ...

class Speed(Operator):
    """Plays a waveform faster or slower, which changes its pitch too.

    Matches torchaudio, with the tolerance of `Resample`.

    Args:
        orig_freq: The clips' sample rate.
        factor: The change of speed. Above 1 is faster.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, orig_freq: int, factor: float, *, field: str | Sequence[str] | None = None) -> None: ...

class SpeedPerturbation(Operator):
    """Applies `Speed` with a factor that is drawn uniformly from a list.

    Matches torchaudio for the same factor, with the tolerance of `Resample`.

    Args:
        orig_freq: The clips' sample rate.
        factors: The factors to draw from, such as (0.9, 1.0, 1.1).
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, orig_freq: int, factors: Sequence[float], *, field: str | Sequence[str] | None = None) -> None: ...

class Stack(Operator):
    """Declares that a field has the same shape in all samples, so that a batch holds it as one array instead of a list. A sample with another shape is an error.

    Matches `numpy.stack`, exactly.

    Args:
        field: The names of the fields. By default, all images, masks and audio, and all arrays that a batch would hold as a list.
    """

    def __init__(self, field: str | Sequence[str] | None = None) -> None: ...

class TimeMasking(Operator):
    """Masks a random range of a spectrogram's frames.

    Matches torchaudio's distribution.

    Args:
        time_mask_param: The limit for a mask's number of frames, which is drawn uniformly and is less than this.
        iid_masks: Whether each channel draws its own masks. Each sample always does.
        p: The largest fraction of the axis that a mask may cover.
        mask_value: The value that masked entries get.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, time_mask_param: int, iid_masks: bool = False, p: float = 1.0, *, mask_value: float = 0.0, field: str | Sequence[str] | None = None) -> None: ...

class TimmAutoAugment(Operator):
    """timm's AutoAugment, for a uint8 image: applies one list of transforms, chosen at random. `from_torchvision` makes it from timm's named policies.

    Matches the distribution of timm's `auto_augment_transform`, with the tolerances of `TimmRandAugment`.

    Args:
        policy: The lists to choose from. A transform is timm's name for it, a probability and a magnitude up to 10, as in `("Rotate", 0.6, 9)`.
        magnitude_std: The standard deviation of the noise that is added to a magnitude.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: The value for pixels outside the image, from 0 to 255, as for `Pad`. A mask gets 0 unless a dict names it.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, policy: Sequence[Sequence[Sequence[str | float]]], magnitude_std: float = 0.0, interpolation: str | int | Enum | Sequence[str | int | Enum] = "random", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 128, *, field: str | Sequence[str] | None = None) -> None: ...

class TimmRandAugment(Operator):
    """timm's RandAugment, for a uint8 image. It differs from torchvision's: magnitudes go up to 10 and have random noise, and by default each chosen transform is skipped half of the time.

    Matches the distribution of timm's `rand_augment_transform`. Each transform has the tolerance of the operator that does it alone. The blur of `t3a` is a true Gaussian, which Pillow approximates by box filters.

    Args:
        config: timm's configuration string. It may have the parts `m`, `mstd`, `mmax`, `n`, `p` and `inc`, and one of `t3a`, `t3aw` and `tweights`.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: The value for pixels outside the image, from 0 to 255, as for `Pad`. A mask gets 0 unless a dict names it.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, config: str = "rand-m9-mstd0.5-inc1", interpolation: str | int | Enum | Sequence[str | int | Enum] = "random", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 128, *, field: str | Sequence[str] | None = None) -> None: ...

class ToDtype(Operator):
    """Changes the element type of the images, or of any fields that are named. Unlike `ToTensor`, it does not change the layout.

    Matches torchvision. Without `scale` it is exact, except that integers saturate. With `scale` it is within one rounding.

    Args:
        dtype: A type, such as "float32" or `torch.int64`, or a dict of them by field.
        scale: Whether to scale values to the new type's range, so that 255 becomes 1.0. Only images are scaled.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, dtype: object, scale: bool = False, *, field: str | Sequence[str] | None = None) -> None: ...

class ToTensor(Operator):
    """Converts images to the given element type and layout. Integers are scaled to floats from 0 to 1, but an image that already holds floats is not scaled. Masks keep their values and type.

    Matches torchvision's `ToTensor`, then `.to(dtype)`, exactly.

    Args:
        dtype: "uint8", "float16", "bfloat16" or "float32", or a framework's own name for one, such as `torch.float16`. None keeps the type.
        layout: "CHW" or "HWC".
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, dtype: object = "float32", layout: str = "CHW", *, field: str | Sequence[str] | None = None) -> None: ...

class TrimSilence(Operator):
    """Cuts the silence from both ends of a waveform. A clip that is all silence stays whole. If there are several audio fields, all are cut where the first one is.

    Matches `librosa.effects.trim`, exactly.

    Args:
        top_db: A frame is silent if it is this many decibels below the loudest.
        frame_length: How many values make a frame.
        hop_length: How far apart frames are.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, top_db: float = 60.0, frame_length: int = 2048, hop_length: int = 512, *, field: str | Sequence[str] | None = None) -> None: ...

class TrivialAugmentWide(Operator):
    """Applies one of 14 transforms to a uint8 image, at a random magnitude.

    Matches torchvision's distribution on Pillow images. Each transform has the tolerance of the operator that does it alone.

    Args:
        num_magnitude_bins: The number of magnitude bins.
        interpolation: "nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.
        fill: The value for pixels outside the image, from 0 to 255, as for `Pad`. A mask gets 0 unless a dict names it.
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, num_magnitude_bins: int = 31, interpolation: str | int | Enum | Sequence[str | int | Enum] = "nearest", fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = None, *, field: str | Sequence[str] | None = None) -> None: ...

class Views(Operator):
    """Makes several augmented versions of a sample from one decode, each with its own random draws. The image or audio field is replaced by one field for each view, with the view's name. Masks, other images, and boxes with their labels also go through each view, and come out as `<view>_<field>`. Other fields are unchanged. A later step, such as `ToTensor`, applies the same draws to all views, so put random steps inside the views.

    Matches each view's operators, run alone.

    Args:
        views: Each view's operators, by the view's name. A view's random draws depend on its name.
        field: The fields that go through each view, instead of all images and masks.
    """

    def __init__(self, views: Mapping[str, Sequence[Operator]], *, field: str | Sequence[str] | None = None) -> None: ...

class Vol(Operator):
    """Changes a waveform's volume, and clips it to the range from -1 to 1.

    Matches torchaudio, within rounding.

    Args:
        gain: The gain: a ratio of amplitudes or of powers, or decibels, as `gain_type` says.
        gain_type: "amplitude", "power" or "db".
        field: The names of the fields to work on. By default, all that the operator applies to.
    """

    def __init__(self, gain: float, gain_type: str = "amplitude", *, field: str | Sequence[str] | None = None) -> None: ...
