"""Writes the files that follow from the operators' declarations: the type stub and the manual."""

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
from feedline.places import Pim, Ray
"""

MANUAL_HEAD = f"""<!-- {NOTICE} -->

# Operators

Operators take the names, arguments and defaults of torchvision v2, and for [audio](audio.md), of
torchaudio. A geometric operator moves all of a sample's images, masks,
[boxes and keypoints](detection.md) together, unless `field=` narrows it.
Images are HWC until `ToTensor`, and all steps but `Normalize` and `RandomErasing` are fastest
before it. For a step of your own, see [`Map`](loader.md#your-own-step).

## Warps

Rotations, affine maps, perspectives and zooms share one kernel, which does not antialias. On uint8:

| filter | matches |
|---|---|
| nearest, and any mask | Pillow, but for points within 1/1000 of a pixel of a tie |
| bilinear | SciPy's `affine_transform(order=1)`, within 1 level, without bias |
| bicubic | Pillow's `transform`, within 1 level |

A constant border blends into the edge, as in SciPy's `"grid-constant"` and in OpenCV. Pillow cuts
it off hard.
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


def manual() -> str:
    text = MANUAL_HEAD
    for declaration in _core.declarations():
        name = declaration["name"]
        call = f"fl.{name}({', '.join(parameter_list(declaration, typed=False))})"
        blocks = [
            f"## {name}",
            f"```python\n{call}\n```",
            textwrap.fill(declaration["doc"], 100),
            "| argument | meaning |\n|---|---|\n"
            + "\n".join(f"| `{p['name']}` | {p['doc']} |" for p in declaration["parameters"]),
            textwrap.fill(f"Matches {declaration['oracle']}", 100),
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
