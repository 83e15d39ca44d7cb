"""That the ladder study works. Its timings here mean nothing."""

import json
import subprocess
import sys
from xml.etree import ElementTree

from helpers import CHECKOUT, make_folder


def ladder(*arguments):
    command = [sys.executable, "-m", "studies.ladder", *arguments]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_ladder_is_measured_tabulated_and_drawn(tmp_path):
    make_folder(tmp_path / "photos", 6)
    quick = "--peers --without-remote --rounds 1 --seconds 0.02 --profile-seconds 0.3"
    output = tmp_path / "output"
    printed = ladder(
        "--photos", tmp_path / "photos", "--output", output, "--without-resnet", *quick.split()
    )
    assert "| remote worker |  |  | " in printed  # That stage is only modelled.

    # Known rates replace the measured ones, so that the arithmetic can be checked.
    results = json.loads((output / "ladder.json").read_text())
    (photos,) = results["ladders"]
    for row in photos["rows"]:
        row["rates"] = [600, 600, 900] if row["stage"] == "ideal" else [200, 300, 900]
        row["loader_fractions"] = [0.25]
    results["resnet"] = photos | {"rows": list(photos["rows"])}
    photos["rows"] += [row | {"loader": "tf", "rates": [60] * 3} for row in photos["rows"][:3]]
    photos["profile"]["ideal_rate"], photos["predicted"]["tuned"] = 600, 400
    (output / "ladder.json").write_text(json.dumps(results))
    printed = ladder("--redraw", "--output", output)
    assert "| tuned | 300 | 2.00 (1.00 to 3.00) | 1.50 | 10.00 |" in printed
    assert "| tuned | 300 | 2.00 (1.00 to 3.00) | 1.50 | 25.00% |" in printed
    texts = set(ElementTree.parse(output / "ladder.svg").getroot().itertext())
    assert {"rest on the GPU", "tf.data (measured)", "feedline (modelled)"} <= texts
