"""Measures how long a COCO file of full size takes to open, and the memory that it then keeps."""

import argparse
import json
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness.system import measure_in_new_process
from benchmarks.harness.tables import markdown_table

PROGRAM = """
import contextlib, io, os, sys, time
import numpy, feedline as fl
from pycocotools.coco import COCO
from benchmarks.harness.system import memory_mb
images, path = sys.argv[1:]
before, start = memory_mb("VmRSS"), time.perf_counter()
with contextlib.redirect_stdout(io.StringIO()):
    opened = {call}
seconds = time.perf_counter() - start
print(seconds, memory_mb("VmRSS") - before, memory_mb("VmHWM") - before, flush=True)
os._exit(0)  # Freeing millions of objects takes seconds.
"""

CALLS = {
    "pycocotools": "COCO(path)",
    "feedline": "fl.Coco(images, path)",
    "feedline, masks=True": "fl.Coco(images, path, masks=True)",
}


def repeat(original: Path, path: Path, image_count: int, annotation_count: int) -> None:
    """Writes copies of the images and annotations under new ids."""
    content = json.loads(original.read_text())
    positions = {image["id"]: position for position, image in enumerate(content["images"])}
    copies = image_count // len(positions)
    images = [image | {"id": id} for id, image in zip(range(image_count), cycle(content["images"]))]
    # Each annotation is turned into text once, without its ids and its opening brace.
    annotations = [
        (positions[annotation.pop("image_id")], json.dumps(annotation)[1:])
        for annotation in content["annotations"]
        if annotation.pop("id") is not None
    ]
    with path.open("w") as file:
        file.write(json.dumps({"images": images, "categories": content["categories"]})[:-1])
        file.write(', "annotations": [')
        for id, (position, rest) in enumerate(islice(cycle(annotations), annotation_count)):
            image_id = id // len(annotations) % copies * len(positions) + position
            file.write(f'{", " if id else ""}{{"id": {id}, "image_id": {image_id}, {rest}')
        file.write("]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the images")
    parser.add_argument("file", type=Path, help="their instances file, which is repeated")
    parser.add_argument("--images", type=int, default=118_000)
    parser.add_argument("--annotations", type=int, default=860_000)
    parser.add_argument("--runs", type=int, default=2, help="the fastest one is reported")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as root:
        path = Path(root, "instances.json")
        repeat(options.file, path, options.images, options.annotations)
        print(f"{path.stat().st_size / 1e6:.0f} MB of JSON")
        rows = []
        for name, call in CALLS.items():
            program = PROGRAM.format(call=call)
            seconds, kept, peak = min(
                measure_in_new_process(program, options.folder, path) for _ in range(options.runs)
            )
            rows.append([name, f"{seconds:.2f}", f"{kept:.0f}", f"{peak:.0f}"])
    print(markdown_table(["reader", "seconds", "MB kept", "MB at the peak"], rows))


if __name__ == "__main__":
    main()
