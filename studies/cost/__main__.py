"""Models performance against cost, from 8 GPUs to 1,000. It needs no GPU and no DPU.

It measures one CPU core, and models the rest from inputs.py. README.md explains the method.
"""

import argparse
import json
import re
from pathlib import Path

import feedline as fl
from benchmarks.harness.environments import peer_python
from benchmarks.harness.system import CHECKOUT
from feedline.cli.common import positive
from studies.cost import measure, plot, tables
from studies.cost.study import Study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("photos", nargs="?", help="a folder of JPEGs")
    add("--coco", nargs=2, metavar=("IMAGES", "FILE"), help="the images and boxes for detection")
    add("--dali", type=Path, metavar="PYTHON", help="an interpreter with DALI; default: install it")
    add("--turns", type=positive, default=15, help="how often to time each loader (default: 15)")
    add("--saved", type=Path, metavar="FILE", help="use an earlier run's measurements.json")
    add("--prices", metavar="FILE", help="JSON with some of the fields of fl.Prices")
    add("--out", type=Path, default=CHECKOUT / "build/cost", help="default: build/cost")
    add("--docs", action="store_true", help="also update the tables and the plot in studies/cost")
    options = parser.parse_args()
    if not (options.photos and options.coco if options.saved is None else not options.photos):
        parser.error("give either PHOTOS and --coco, or --saved")
    try:
        prices = fl.Prices.load(options.prices) if options.prices else fl.Prices()
        measurements = json.loads(options.saved.read_text()) if options.saved else None
    except (fl.Error, OSError, ValueError) as error:
        parser.error(str(error))

    options.out.mkdir(parents=True, exist_ok=True)
    if measurements is None:
        dali = options.dali or peer_python("dali")
        measurements = measure.measure(options.photos, options.coco, dali, options.turns)
        (options.out / "measurements.json").write_text(json.dumps(measurements, indent=1))

    study = Study(measure.pipelines(measurements), prices)
    machine = f"Processor: {measurements['cpu']}. DALI: {measurements['dali']}."
    parts = tables.tables(study) | {"machine": machine}
    text = "\n\n".join(parts.values())
    (options.out / "cost.md").write_text(text + "\n")
    plot.draw(study, options.out / "cost.svg")
    if options.docs:
        page = CHECKOUT / "studies/cost/README.md"
        page.write_text(tables.fill_page(page.read_text(), parts))
        page.with_name("cost.svg").write_bytes((options.out / "cost.svg").read_bytes())
    print(re.sub("<sub>(.*?)</sub>", r"(\1)", text))
    print(f"\nThe tables and the plot are in {options.out}")


if __name__ == "__main__":
    main()
