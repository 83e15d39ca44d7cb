"""DALI's counterpart of each case of `feedline pim report`, on one CPU thread, from memory.

dali_client.py runs this script, in an interpreter that need not have feedline. It reads one JSON
request per line, and writes one JSON answer per line.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

_SIDE = 224
_CLIP_RATE, _RATE = 48000, 16000
_MEAN = [255 * value for value in (0.485, 0.456, 0.406)]
_STD = [255 * value for value in (0.229, 0.224, 0.225)]
_SMALLEST_BATCH = 32


def _graphs(dali: Any, anchors: list[float]) -> dict[str, list[Callable[[Any], Any]]]:
    """Returns each case's alternative graphs, as functions from the fields to the outputs."""
    fn = dali.fn

    def between(low: float, high: float) -> Any:
        return fn.random.uniform(range=[low, high])

    def anywhere() -> dict[str, Any]:
        return {"crop_pos_x": between(0, 1), "crop_pos_y": between(0, 1)}

    def crop() -> dict[str, Any]:
        return {"crop": [_SIDE] * 2, **anywhere()}

    def decode_window(files: Any) -> Any:
        sides = fn.cast(dali.math.min(fn.peek_image_shape(files), _SIDE), dtype=dali.types.FLOAT)
        return fn.decoders.image_crop(files, crop_h=sides[0], crop_w=sides[1], **anywhere())

    def normalize(images: Any, mirror: Any = 0) -> Any:
        return fn.crop_mirror_normalize(images, mean=_MEAN, std=_STD, mirror=mirror)

    def jitter(images: Any) -> Any:
        factors = {name: between(0.5, 1.5) for name in ("contrast", "saturation")}
        return fn.color_twist(
            images, brightness=between(0.875, 1.125), hue=between(-18, 18), **factors
        )

    def warp(images: Any) -> Any:
        centre, zoom = [_SIDE / 2] * 2, between(0.9, 1.1)
        turn = fn.transforms.rotation(angle=between(-30, 30), center=centre)
        matrix = fn.transforms.scale(turn, scale=fn.stack(zoom, zoom), center=centre)
        return fn.warp_affine(images, matrix, fill_value=0)

    def match(boxes: Any, labels: Any) -> Any:
        return fn.box_encoder(boxes, labels, anchors=anchors, offset=True)

    def resample(audio: Any) -> Any:
        # This is DALI's lowest quality, with half as many lobes as feedline's filter.
        return fn.audio_resample(audio, in_rate=_CLIP_RATE, out_rate=_RATE, quality=0)

    def mel(audio: Any, layout: str) -> Any:
        powers = fn.spectrogram(audio, nfft=512, window_length=400, window_step=160, layout=layout)
        return fn.mel_filter_bank(powers, sample_rate=_RATE, nfilter=80, mel_formula="htk")

    def classification(fields: Any) -> Any:
        crops = fn.decoders.image_random_crop(fields["image"], num_attempts=10)
        return normalize(fn.resize(crops, size=[_SIDE] * 2), fn.random.coin_flip())

    def detection(fields: Any) -> Any:
        height, width = (fn.peek_image_shape(fields["image"])[axis] for axis in (0, 1))
        sides = fn.cast(fn.stack(width, height, width, height), dtype=dali.types.FLOAT)
        start, size, boxes, labels = fn.random_bbox_crop(
            dali.math.clamp(fields["boxes"] / sides, 0.0, 1.0),
            fields["labels"],
            bbox_layout="xyXY",
            thresholds=[0, 0.1, 0.3, 0.5, 0.7, 0.9],
            all_boxes_above_threshold=False,
            scaling=[0.3, 1.0],
            aspect_ratio=[0.5, 2.0],
            num_attempts=40,
        )
        images = fn.resize(fn.decoders.image_slice(fields["image"], start, size), size=[300] * 2)
        flip = fn.random.coin_flip()
        boxes = fn.bb_flip(boxes, ltrb=True, horizontal=flip)
        return [normalize(jitter(images), flip), *match(boxes, labels)]

    def audio(fields: Any, layout: str) -> Any:
        clips, _ = fn.decoders.audio(fields["audio"], sample_rate=_RATE, downmix=True, quality=0)
        return fn.erase(
            fn.to_decibels(mel(clips, layout), reference=1.0, cutoff_db=-100),
            anchor=fn.stack(between(0, 50), between(0, 280)),
            shape=fn.stack(between(0, 27), between(0, 20)),
            axes=[layout.index("f"), layout.index("t")],
        )

    return {
        "decode": [lambda fields: decode_window(fields["image"])],
        "crop": [
            lambda fields: fn.crop(fields["image"], **crop()),
            lambda fields: fn.crop_mirror_normalize(
                fields["image"], dtype=dali.types.UINT8, output_layout="HWC", **crop()
            ),
        ],
        "flip": [lambda fields: fn.flip(fields["image"], horizontal=1)],
        "resize": [lambda fields: fn.resize(fields["image"], size=[_SIDE] * 2)],
        "normalize": [lambda fields: normalize(fields["image"])],
        "blur": [lambda fields: fn.gaussian_blur(fields["image"], window_size=9, sigma=1.5)],
        "jitter": [lambda fields: jitter(fields["image"])],
        "warp": [lambda fields: warp(fields["image"])],
        "anchors": [lambda fields: match(fields["boxes"] / 300, fields["labels"])],
        "resample": [lambda fields: resample(fields["audio"])],
        "mel": [
            lambda fields: mel(fields["audio"], "ft"),
            lambda fields: mel(fields["audio"], "tf"),
        ],
        "classification": [classification],
        "detection": [detection],
        "audio": [lambda fields: audio(fields, "ft"), lambda fields: audio(fields, "tf")],
    }


class _Fields:
    """Creates a DALI source for each field on first use, which repeats a batch without copying."""

    def __init__(self, dali: Any, stored: Any) -> None:
        self._dali = dali
        self._stored = stored
        self._sources: dict[str, Any] = {}
        self._count = 1 + max(int(key.split()[1]) for key in stored if " " in key)
        self.batch_size = -(-_SMALLEST_BATCH // self._count) * self._count

    def __getitem__(self, name: str) -> Any:
        if name not in self._sources:
            arrays = [self._stored[f"{name} {n % self._count}"] for n in range(self.batch_size)]
            if name == "labels":
                arrays = [array.astype("int32") for array in arrays]
            layout = "HWC" if arrays[0].ndim == 3 else ""
            tensors = self._dali.tensors
            batch = tensors.TensorListCPU([tensors.TensorCPU(array, layout) for array in arrays])
            self._sources[name] = self._dali.fn.external_source(lambda: batch, no_copy=True)
        return self._sources[name]


def _build(dali: Any, graph: Callable[[Any], Any], stored: Any) -> Any:
    fields = _Fields(dali, stored)
    # Without prefetching, the pipeline does no work while feedline is being timed.
    pipeline = dali.Pipeline(
        fields.batch_size, 1, None, seed=0, exec_async=False, exec_pipelined=False
    )
    with pipeline:
        outputs = graph(fields)
        pipeline.set_outputs(*(outputs if isinstance(outputs, list | tuple) else [outputs]))
    pipeline.build()
    pipeline.run()
    return pipeline


def _time(pipeline: Any, seconds: float) -> float:
    start, samples = time.process_time(), 0
    while samples == 0 or time.process_time() - start < seconds:
        samples += len(pipeline.run()[0])
    return (time.process_time() - start) / samples


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Keeps DALI's own output out of the answers.
    import numpy as np
    from nvidia import dali

    def prepare(case: str, inputs: str) -> Any:
        """Returns the fastest pipeline for the case, or the reason why there is none."""
        with np.load(inputs) as stored:
            graphs = _graphs(dali, stored["anchors"].clip(0, 1).ravel().tolist()).get(case)
            if graphs is None:
                return "no such CPU operator"
            try:
                built = [_build(dali, graph, stored) for graph in graphs]
            except RuntimeError:
                return "fails on these samples"
        return built[0] if len(built) == 1 else min(built, key=lambda one: _time(one, 0.1))

    pipeline = None
    for request in map(json.loads, sys.stdin):
        answer = dali.__version__
        if "case" in request:
            pipeline = prepare(**request)
            answer = pipeline if isinstance(pipeline, str) else None
        elif "seconds" in request:
            answer = _time(pipeline, request["seconds"])
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    _serve()
