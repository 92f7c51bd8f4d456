"""Writes each language's copy of schema/. A language's module has `files()`, which yields what it writes."""
