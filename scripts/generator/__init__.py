"""Writes each language's copy of schema/. A language's module has `files()`, which yields what it writes."""

from . import bridge, c, core, java, python, rust, typescript
from .text import File


def generated() -> list[File]:
    return [file for language in (core, rust, typescript, bridge, python, c, java) for file in language.files()]
