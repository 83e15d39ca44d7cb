"""Generates the operators' type stub and reference page from their declarations in C++."""

import textwrap
from pathlib import Path
from typing import Any

from feedline import _core
from feedline._operator_classes import default_of, docstring

CHECKOUT = Path(__file__).parents[1]
NOTICE = "Generated from the declarations in src/ops by `./run format`. Do not edit."

STUB_HEAD = f"""# {NOTICE}

from collections.abc import Mapping, Sequence
from enum import Enum

from feedline._operator import Operator
from feedline.places import Pim, Processes, Ray
"""

MANUAL_HEAD = f"""<!-- {NOTICE} -->

# Operators

Operators have the names, arguments and defaults of torchvision v2's transforms, and those for
[audio](../guides/audio.md) have torchaudio's. To write a step of your own, see
[`Map`](loader.md#your-own-step).

A sample is a set of named *fields*, such as `"image"` and `"label"`. A geometric operator moves all
of a sample's images, masks, [boxes and keypoints](../guides/detection.md) together, unless `field=`
limits it to some of them.

Images are HWC until `ToTensor`. Every step is fastest before `ToTensor`, except `Normalize` and
`RandomErasing`.

Each entry ends with what the operator is tested against, and how closely the two agree. A *level*
is a difference of 1 in a uint8 value. To match a *distribution* is to draw random parameters with
the same probabilities, but not the same numbers for a given seed.

## Warps

Rotations, affine maps, perspectives and zooms all use one kernel, which does not antialias. On
uint8 images it matches these:

| filter | matches |
|---|---|
| nearest, and any mask | Pillow, except within 1/1000 of a pixel of the line between two pixels |
| bilinear | SciPy's `affine_transform(order=1)`, within 1 level, without bias |
| bicubic | Pillow's `transform`, within 1 level |

A constant border is blended with the image's edge, as in SciPy's `"grid-constant"` mode and in
OpenCV. Pillow makes a hard edge instead.
"""


def parameter_list(declaration: dict[str, Any], typed: bool) -> list[str]:
    parts = []
    for parameter in declaration["parameters"]:
        if parameter["keyword_only"] and "*" not in parts:
            parts.append("*")
        part = parameter["name"] + (f": {parameter['type']}" if typed else "")
        if "default" in parameter:
            part += (" = " if typed else "=") + repr(default_of(parameter)).replace("'", '"')
        parts.append(part)
    return parts


def stub() -> str:
    declarations = _core.declarations()
    names = "".join(f'    "{declaration["name"]}",\n' for declaration in declarations)
    text = f"{STUB_HEAD}\n__all__ = [\n{names}]\n"
    for declaration in declarations:
        doc = textwrap.indent(f'"""{docstring(declaration)}\n"""', "    ")
        parameters = ", ".join(parameter_list(declaration, typed=True))
        text += f"\nclass {declaration['name']}(Operator):\n{doc}\n\n"
        text += f"    def __init__(self, {parameters}) -> None: ...\n"
    return text


def paragraph(text: str) -> str:
    # A break at a hyphen could fall inside a link's address.
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def manual() -> str:
    text = MANUAL_HEAD
    for declaration in _core.declarations():
        name = declaration["name"]
        call = f"fl.{name}({', '.join(parameter_list(declaration, typed=False))})"
        blocks = [
            f"## {name}",
            f"```python\n{call}\n```",
            paragraph(declaration["doc"]),
            "| argument | meaning |\n|---|---|\n"
            + "\n".join(f"| `{p['name']}` | {p['doc']} |" for p in declaration["parameters"]),
            paragraph(f"Matches {declaration['oracle']}"),
        ]
        text += "\n" + "\n\n".join(blocks) + "\n"
    return text


def generated() -> dict[Path, str]:
    return {
        CHECKOUT / "python/feedline/ops.pyi": stub(),
        CHECKOUT / "docs/reference/operators.md": manual(),
    }


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content)
