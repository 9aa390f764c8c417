"""The manual's pages, as blocks of code, links and headings.

"Change the manual" in docs/guides/develop.md explains the words that may follow a block's language.
"""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("corpus/*.md"), *ROOT.glob("docs/**/*.md")])

_FENCE = re.compile(r"^( *)(`{3,})(.*)\n((?:.*\n)*?)\1\2$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    marks: dict[str, str]
    text: str

    def commands(self):
        """Each shell command, with the output that the page shows for it, or else None."""
        if self.language == "sh":
            return [(self.text, None)]
        if self.language != "console":
            return []
        entries = re.split(r"^\$ ", self.text, flags=re.MULTILINE)[1:]
        return [tuple(entry.split("\n", 1)) for entry in entries]


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks_of(page):
    text = page.read_text()
    for fence in _FENCE.finditer(text):
        language, *words = fence[3].split() or [""]
        marks = dict(word.partition("=")[::2] for word in words)
        line = text.count("\n", 0, fence.start()) + 1
        yield Block(f"{name_of(page)}:{line}", language, marks, textwrap.dedent(fence[4]))


def prose_of(page):
    return _FENCE.sub("", page.read_text())


def links_of(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`.*?`", "", prose_of(page)))


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
