"""Pictures of waveforms and spectrograms."""

from typing import Any

_WIDTH = 320
_HEIGHT = 128
_DECIBELS_SHOWN = 80
# The colour map, from quiet to loud.
_COLOURS = ((0, 0, 8), (90, 20, 110), (220, 70, 60), (250, 170, 30), (255, 250, 200))
_MAKE_SPECTRA = ("Spectrogram", "MelSpectrogram", "MelScale", "MFCC")


def has_spectra(steps: list[dict[str, Any]]) -> bool:
    return any(step["op"] in _MAKE_SPECTRA for step in steps)


def draw_sound(values: Any, is_spectrum: bool) -> Any:
    """Returns an RGB picture of the first channel, with time running to the right."""
    import numpy as np

    values = np.nan_to_num(values.astype(np.float32))
    if is_spectrum and values.ndim > 1:
        levels = _spectrogram(values.reshape(-1, *values.shape[-2:])[0])
    else:
        levels = _waveform(values.reshape(-1, values.shape[-1])[0])
    stops = np.linspace(0, 1, len(_COLOURS))
    channels = [np.interp(levels, stops, channel) for channel in zip(*_COLOURS, strict=True)]
    return np.stack(channels, -1).astype(np.uint8)


def _pooled(values: Any, size: int, axis: int, reduce: Any) -> Any:
    """Resizes one axis by pooling with `reduce`, so that no peak is lost."""
    import numpy as np

    return reduce.reduceat(values, np.arange(size) * values.shape[axis] // size, axis)


def _spectrogram(values: Any) -> Any:
    import numpy as np

    if values.min() >= 0:  # No logarithm has been taken.
        values = 10 * np.log10(np.maximum(values, 1e-10))
    values = _pooled(_pooled(values, _HEIGHT, 0, np.maximum), _WIDTH, 1, np.maximum)[::-1]
    low = max(values.min(), values.max() - _DECIBELS_SHOWN)
    return (values - low) / max(values.max() - low, 1e-6)


def _waveform(values: Any) -> Any:
    import numpy as np

    scale = max(np.abs(values).max(), 1) / (_HEIGHT // 2)
    low, high = (_pooled(values / scale, _WIDTH, 0, end) for end in (np.minimum, np.maximum))
    rows = _HEIGHT // 2 - np.arange(_HEIGHT)[:, None]
    return 0.75 * ((np.floor(low) <= rows) & (rows <= np.ceil(high)))
