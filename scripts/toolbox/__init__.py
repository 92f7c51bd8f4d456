"""Gets the programs that the make rules use. It also runs on Python 3.9, so that it can ask for a newer one."""

from __future__ import annotations

import os

from .installing import INSTALLERS
from .tool import FOUND, Tool


def provide(tools: list[Tool]) -> list[Tool]:
    """Links to each tool, installing it if need be. Returns those that are still missing."""
    missing = [tool for tool in tools if not link(tool)]
    for install in INSTALLERS:
        if missing:
            install(missing)
            missing = [tool for tool in missing if not link(tool)]
    return missing


def link(tool: Tool) -> bool:
    path = tool.find(tool.folder)
    if path is None:
        return False
    FOUND.mkdir(parents=True, exist_ok=True)
    # Another make may be using the old link, so it is replaced in one step.
    new = FOUND / f"{tool.name}.{os.getpid()}"
    new.symlink_to(path)
    new.replace(FOUND / tool.name)
    return True
