"""Ways to install tools. Each does what it can for the missing ones, and the caller then looks for them again."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .finding import output
from .tool import Tool

# Where its server cannot be reached, rustup may wait for ever.
RUSTUP_SECONDS = float(os.environ.get("RUSTUP_SECONDS", "120"))


def run(*command: object, folder: str | None = None, seconds: float | None = None) -> bool:
    words = list(map(str, command))
    print("+", shlex.join(words), file=sys.stderr, flush=True)
    done = subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, timeout=seconds)
    return done.returncode == 0


def with_rustup(tools: list[Tool]) -> None:
    try:
        for tool in tools:
            if tool.rustup and shutil.which("rustup"):
                run("rustup", *tool.rustup.split(), seconds=RUSTUP_SECONDS)
    except subprocess.TimeoutExpired:
        print(f"rustup was stopped after {RUSTUP_SECONDS:g} s. Set RUSTUP_SECONDS to wait longer.", file=sys.stderr)


def apt_package(tool: Tool) -> str | None:
    """The first of the tool's packages that this system offers."""
    return next((name for name in tool.apt.split() if output("apt-get", "install", "--simulate", name)), None)


def with_apt(tools: list[Tool]) -> None:
    if not shutil.which("apt-get") or not any(tool.apt for tool in tools):
        return
    sudo = ["sudo", "-n"] if os.geteuid() else []
    if sudo and output(*sudo, "true") is None:
        return
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120"]
    run(*apt, "update")
    if packages := dict.fromkeys(filter(None, map(apt_package, tools))):
        run(*apt, "install", "--no-install-recommends", "--no-remove", *packages)


def by_unpacking(tools: list[Tool]) -> None:
    for tool in tools:
        if tool.unpack and shutil.which("apt-get"):
            with tempfile.TemporaryDirectory() as work:
                # With lists of its own, apt needs no root.
                Path(work, "partial").mkdir()
                apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={work}", "-o", f"Dir::Cache={work}"]
                apt += ["-o", "APT::Sandbox::User=root"]
                run(*apt, "update")
                if any(run(*apt, "download", name, folder=work) for name in tool.unpack.split()):
                    run("dpkg", "--extract", *Path(work).glob("*.deb"), work)
                    (tool.folder / "bin").mkdir(parents=True, exist_ok=True)
                    shutil.copy(Path(work, "usr/bin", tool.name), tool.folder / "bin")


def with_cargo(tools: list[Tool]) -> None:
    for tool in tools:
        if tool.cargo and shutil.which("cargo"):
            run("cargo", "install", "--quiet", "--debug", "--root", tool.folder, *tool.cargo.split())


def micromamba_command(tool: Tool) -> list[str]:
    create = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
    return [*create, "--prefix", str(tool.folder), *tool.conda.split()]


def with_micromamba(tools: list[Tool]) -> None:
    for tool in tools:
        if tool.conda and shutil.which("micromamba") and run(*micromamba_command(tool)) and tool.after_conda:
            tool.after_conda(tool.folder)


INSTALLERS = (with_rustup, with_apt, by_unpacking, with_micromamba, with_cargo)


def advice(tool: Tool) -> str:
    """The command that installs a tool on this machine, or else what to do."""
    if tool.rustup and shutil.which("rustup"):
        return f"rustup {tool.rustup}"
    if package := apt_package(tool):
        return f"sudo apt-get install {package}"
    if tool.brew and sys.platform == "darwin":
        return f"brew install {tool.brew}"
    if tool.cargo:
        return f"cargo install {tool.cargo}"
    if tool.rustup:
        return f"Install Rust with rustup, and run: rustup {tool.rustup}"
    if tool.conda:
        first = "" if shutil.which("micromamba") else "Install micromamba, and run make again. It will run: "
        return "\n      ".join(filter(None, [first + shlex.join(micromamba_command(tool)), tool.advice]))
    return tool.advice or f"Put it on the PATH. In Debian, it is in the package {tool.apt.split()[0]}."
