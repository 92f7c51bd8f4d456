"""What is known about a tool, and where tools are kept."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / os.environ.get("TOOLS", ".tools")
FOUND = TOOLS / "found"


@dataclass(frozen=True)
class Tool:
    name: str
    find: Callable[[Path], Path | None]
    """Looks on the machine first, and then in the folder that it is given."""
    title: str = ""
    """What a person would call it, if not by its name."""
    rustup: str = ""
    """The arguments with which rustup installs it."""
    apt: str = ""
    """Debian or Ubuntu packages, any one of which has it."""
    unpack: str = ""
    """The same, for a program that is copied out of its package, since installing that would start a server."""
    cargo: str = ""
    """The arguments of `cargo install`."""
    conda: str = ""
    """conda-forge packages, all of which are needed."""
    after_conda: Callable[[Path], None] | None = None
    brew: str = ""
    """A Homebrew package. It is only suggested, never installed."""
    advice: str = ""
    """What to do if none of those ways is open."""

    @property
    def folder(self) -> Path:
        """Where it goes when it is installed for this checkout alone."""
        return TOOLS / "installed" / self.name
