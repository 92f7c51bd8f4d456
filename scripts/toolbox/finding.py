"""Ways to look for a tool. Each looks on the machine first, and then in the tool's own folder."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from glob import glob
from pathlib import Path

from .tool import FOUND

Finder = Callable[[Path], "Path | None"]

JDK_HOMES = (
    "/usr/lib/jvm/*",
    "/Library/Java/JavaVirtualMachines/*/Contents/Home",
    "/opt/homebrew/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "/usr/local/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
)


def output(*command: object) -> str | None:
    """What a command prints, or None if it fails."""
    # Without this, a stand-in such as pyenv's would seem to work, by passing on to our link to the real program.
    environment = os.environ | {"PATH": os.pathsep.join(entry for entry in os.get_exec_path() if Path(entry) != FOUND)}
    words = list(map(str, command))
    try:
        done = subprocess.run(words, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except OSError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def candidates(names: str, folder: Path) -> Iterator[Path]:
    # The make rules put our links on the PATH. Finding one of those would link it to itself.
    path = [entry for entry in os.get_exec_path() if not Path(entry).is_relative_to(FOUND)]
    for entries in (path, [str(folder / "bin")]):
        for name in names.split("|"):
            if found := shutil.which(name, path=os.pathsep.join(entries)):
                yield Path(found).absolute()


def program(names: str, *ask: str, answer: str = "") -> Finder:
    """A program with one of these names. Given the arguments `ask`, it must succeed and print `answer`, a pattern."""

    def suits(path: Path) -> bool:
        said = output(path, *ask) if ask else ""
        return said is not None and re.search(answer, said) is not None

    return lambda folder: next(filter(suits, candidates(names, folder)), None)


def browser(variable: str, names: str) -> Finder:
    """The browser that a variable names, or else one that starts: Ubuntu's packages may leave only a stub."""
    return lambda folder: program(os.environ.get(variable) or names, "--version")(folder)


def jdk(oldest: int, newest: int = 999) -> Finder:
    """The home of a JDK whose version is in this range."""

    def suits(home: Path) -> bool:
        version = re.match(r"javac (\d+)", output(home / "bin/javac", "-version") or "")
        return version is not None and oldest <= int(version[1]) <= newest

    def find(folder: Path) -> Path | None:
        homes = [javac.resolve().parents[1] for javac in candidates("javac", folder)][:1]
        # macOS has a /usr/bin/javac that only stands in for one of the others.
        homes = [home for home in homes if home != Path("/usr")]
        homes += map(Path, filter(None, [os.environ.get("JAVA_HOME")]))
        homes += [Path(home) for pattern in JDK_HOMES for home in sorted(glob(pattern))]
        return next((home.resolve() for home in [*homes, folder / "lib/jvm"] if suits(home)), None)

    return find


def library(name: str) -> Finder:
    """The folder that holds pkg-config's file for a library."""

    def find(folder: Path) -> Path | None:
        places = [output("pkg-config", "--variable=pcfiledir", name), str(folder / "lib/pkgconfig")]
        return next((Path(place) for place in places if place and Path(place, f"{name}.pc").is_file()), None)

    return find


def rust_for(*targets: str) -> Finder:
    """The root of a Rust toolchain that has the standard library for these targets."""

    def find(folder: Path) -> Path | None:
        roots = [Path(root) for root in (output("rustc", "--print", "sysroot"), str(folder)) if root]
        return next((root for root in roots if all((root / "lib/rustlib" / t / "lib").is_dir() for t in targets)), None)

    return find


def rust_version(version: str) -> Finder:
    """The root of this version of Rust."""

    def find(folder: Path) -> Path | None:
        for rustc in (["rustc"], ["rustup", "run", version, "rustc"], [str(folder / "bin/rustc")]):
            if (output(*rustc, "--version") or "").startswith(f"rustc {version}."):
                return Path(output(*rustc, "--print", "sysroot") or folder)
        return None

    return find


def own(file: str) -> Finder:
    """A file in the tool's own folder, where nothing on the machine can stand in for it."""
    return lambda folder: folder / file if (folder / file).exists() else None
