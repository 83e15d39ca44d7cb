"""Measures how long a COCO file of full size takes to open, and the memory that it then keeps."""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

PROGRAM = """
import contextlib, io, os, sys, time
import numpy, feedline as fl
from pycocotools.coco import COCO
def megabytes(key):
    return int(open("/proc/self/status").read().split(key + ":")[1].split()[0]) * 1024 / 1e6
images, path = sys.argv[1:]
before, start = megabytes("VmRSS"), time.perf_counter()
with contextlib.redirect_stdout(io.StringIO()):
    opened = {call}
seconds = time.perf_counter() - start
print(seconds, megabytes("VmRSS") - before, megabytes("VmHWM") - before, flush=True)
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
    places = {image["id"]: place for place, image in enumerate(content["images"])}
    copies = image_count // len(places)
    images = [image | {"id": id} for id, image in zip(range(image_count), cycle(content["images"]))]
    # Each is turned into text once, without its ids and its opening brace.
    notes = [
        (places[note.pop("image_id")], json.dumps(note)[1:])
        for note in content["annotations"]
        if note.pop("id") is not None
    ]
    with path.open("w") as file:
        file.write(json.dumps({"images": images, "categories": content["categories"]})[:-1])
        file.write(', "annotations": [')
        for id, (place, rest) in enumerate(islice(cycle(notes), annotation_count)):
            image_id = id // len(notes) % copies * len(places) + place
            file.write(f'{", " if id else ""}{{"id": {id}, "image_id": {image_id}, {rest}')
        file.write("]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the images")
    parser.add_argument("file", type=Path, help="their instances, which are repeated")
    parser.add_argument("--images", type=int, default=118_000)
    parser.add_argument("--annotations", type=int, default=860_000)
    parser.add_argument("--runs", type=int, default=2, help="the fastest counts")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as root:
        path = Path(root, "instances.json")
        repeat(options.file, path, options.images, options.annotations)
        print(f"{path.stat().st_size / 1e6:.0f} MB of JSON")
        print("| | seconds | MB kept | MB at the peak |\n|---|---|---|---|")
        for name, call in CALLS.items():
            command = [sys.executable, "-c", PROGRAM.format(call=call), options.folder, path]
            runs = (subprocess.check_output(command).split() for _ in range(options.runs))
            seconds, kept, peak = min(list(map(float, run)) for run in runs)
            print(f"| {name} | {seconds:.2f} | {kept:.0f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
