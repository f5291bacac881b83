"""Reads a Markdown page into its examples, links and headings."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[3]
MARKERS = {"file", "from", "status", "not-run"}


@dataclass
class Example:
    place: str
    language: str
    text: str
    markers: dict

    def script(self):
        """For `console`, the commands without their output."""
        if self.language != "console":
            return self.text
        return "".join(re.findall(r"^\$ ((?:.*\\\n)*.*\n)", self.text, re.MULTILINE))


class Page:
    def __init__(self, path):
        self.path = path
        self.name = str(path.relative_to(ROOT))
        self.tokens = MarkdownIt().enable("table").parse(path.read_text())

    def inline(self, *kinds):
        return [child for token in self.tokens for child in token.children or [] if child.type in kinds]

    def examples(self):
        for token in self.tokens:
            if token.type in ["fence", "code_block"]:
                place = f"{self.name}:{token.map[0] + 1}"
                language, *words = shlex.split(token.info) or [""]
                markers = dict(word.partition("=")[::2] for word in words)
                assert set(markers) <= MARKERS and all(markers.values()), (
                    f"{place}: the markers are {MARKERS}"
                )
                yield Example(place, language, token.content, markers)

    def code_spans(self):
        return [span.content for span in self.inline("code_inline")]

    def links(self):
        return [link.attrGet("href") or link.attrGet("src") for link in self.inline("link_open", "image")]

    def anchors(self):
        """As GitHub makes them from the headings."""
        pairs = zip(self.tokens, self.tokens[1:], strict=False)
        titles = [title.content for opening, title in pairs if opening.type == "heading_open"]
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


PAGES = [Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]]
