"""What the languages' modules share."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from .schema import OPTIONS


@dataclass(frozen=True)
class File:
    path: str
    sources: str
    """The files of schema/ that it comes from, with spaces between and no extension; or another file's path."""
    text: str
    region: bool = False
    """Whether the text goes between the two marks in a file that is otherwise written by hand."""


def pascal(name: str) -> str:
    return name.title().replace("_", "")


def camel(name: str) -> str:
    return name[0] + pascal(name)[1:]


def quoted(words: Iterable[str]) -> list[str]:
    return [f'"{word}"' for word in words]


def lines(items: Iterable[str], depth: int = 0, gap: bool = False) -> str:
    """The items one under the other, indented by `depth` spaces, and with `gap` a blank line apart."""
    return textwrap.indent(("\n\n" if gap else "\n").join(items), " " * depth)


def rust_doc(doc: str, item: str) -> str:
    """The item under its doc comment, which leaves room for two levels of indentation."""
    return lines([*(f"/// {line}" for line in textwrap.wrap(doc, 88)), item])


def bracketed(start: str, items: list[str], end: str, depth: int) -> str:
    """A list as Biome and ruff lay it out: on one line if it fits, or else with a line for each item."""
    line = f"{start}{', '.join(items)}{end}"
    return line if len(line) <= 120 else lines([start, lines((f"{item}," for item in items), depth), end])


def camel_doc(doc: str) -> str:
    """The doc, with the options that it names spelled in camelCase."""
    for option in OPTIONS:
        doc = doc.replace(f"`{option.name}`", f"`{camel(option.name)}`")
    return doc
