"""Writes each language's copy of schema/. A language's module has `files()`, which yields what it writes."""

from . import bridge, c, core, java, java_native, lane, python, rust, typescript
from .text import File


def generated() -> list[File]:
    languages = (core, rust, typescript, bridge, python, c, java, java_native, lane)
    return [file for language in languages for file in language.files()]
