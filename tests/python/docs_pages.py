"""Finds the examples in Markdown."""

import dataclasses
import re


@dataclasses.dataclass(frozen=True)
class Example:
    """A fenced block, or one command of a shell block."""

    page: str
    anchor: str  # The anchor of the heading above the example.
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def section(self):
        return f"{self.page}#{self.anchor}"

    def is_in(self, place):
        """Returns whether the example is in `place`, which is a page or a section."""
        return place in (self.page, self.section)


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def examples_in(page, markdown):
    lines, anchor = enumerate(markdown.splitlines(), 1), ""
    for number, line in lines:
        if heading := re.match(r"#+ (.*)", line):
            anchor = anchor_of(heading[1])
        elif fence := re.fullmatch(r"([ >]*)(`{3,}|~{3,}) *([^`\s]*)[^`]*", line):
            margin, marks, language = fence.groups()
            body = []
            for _, inner in lines:
                if re.fullmatch(f"[ >]*{marks}+ *", inner):
                    break
                body.append(inner[len(margin) :] + "\n")
            else:
                raise ValueError(f"{page}:{number}: the block is not closed")
            if language == "sh":
                for offset, command in _commands("".join(body)):
                    yield Example(page, anchor, number + 1 + offset, language, command)
            else:
                yield Example(page, anchor, number + 1, language, "".join(body))


def _commands(script):
    for found in re.finditer(r"^[^#\s](?:\\\n|.)*", script, re.MULTILINE):
        command = re.sub(r" *\\\n *", " ", found[0])
        yield script.count("\n", 0, found.start()), re.sub(r" +# .*", "", command)
