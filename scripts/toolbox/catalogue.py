"""Every tool that a make rule may ask for."""

from __future__ import annotations

import platform
import re
from pathlib import Path

from .finding import Finder, browser, jdk, library, own, program, rust_for, rust_version
from .tool import ROOT, Tool

OLDEST_RUST = re.findall(r'rust-version = "(.*)"', (ROOT / "Cargo.toml").read_text(encoding="utf-8"))[0]
CPU = platform.machine()
CONDA_LINUX = f"linux-{CPU.replace('x86_64', '64')}"


def python(names: str, condition: str) -> Finder:
    return program(names, "-c", f"import sys, sysconfig; assert {condition}")


def cpython(version: str) -> Tool:
    """It must be able to make a virtual environment."""
    find = python(f"python{version}", "__import__('ensurepip') and not sysconfig.get_config_var('Py_GIL_DISABLED')")
    return Tool(f"python{version}", find, conda=f"python={version} python_abi=*=*_cp{version.replace('.', '')} pip")


def rust_targets(name: str, title: str, *targets: str, conda: bool = True) -> Tool:
    # A standard library must match its compiler exactly, so conda-forge's comes with a compiler of its own.
    packages = " ".join(f"{package}=1.96.0" for package in ["rust", *(f"rust-std-{target}" for target in targets)])
    return Tool(name, rust_for(*targets), title, rustup=f"target add {' '.join(targets)}", conda=packages * conda)


def drop_search_path(folder: Path) -> None:
    """As installed, the compiler would write its own folder into the search path of every library that it links."""
    for specs in folder.glob("lib/gcc/*/*/specs"):
        text = re.sub(r"%\{!static:-rpath [^}]*\}", "", specs.read_text(encoding="utf-8"))
        # The file may be a hard link into micromamba's cache.
        specs.unlink()
        specs.write_text(text, encoding="utf-8")


# The README lists these. They are never installed.
PREREQUISITES = [
    Tool("git", program("git"), advice="Install git."),
    Tool(
        "cc", program("cc"), "a C compiler", advice="Install build-essential, or on macOS Xcode's command line tools."
    ),
    Tool("cargo", program("cargo", "--version"), f"Rust {OLDEST_RUST} or later", advice="Install Rust with rustup."),
    Tool("node", program("node", "--version", answer=r"^v([2-9]\d|\d{3})\."), "Node 20 or later", advice="Install it."),
    Tool("npm", program("npm"), advice="It comes with Node, except in Debian and Ubuntu: sudo apt-get install npm"),
    Tool(
        "python3",
        python("python3", "sys.version_info >= (3, 11)"),
        "Python 3.11 or later",
        advice="Put it on the PATH as python3.",
    ),
]

FOR_TESTS = [
    Tool("venv", program("python3", "-c", "import ensurepip"), "Python's venv module", apt="python3-venv"),
    Tool("clippy", program("cargo-clippy", "--version"), rustup="component add clippy"),
    Tool("rustfmt", program("rustfmt", "--version"), rustup="component add rustfmt"),
    rust_targets("rust-wasm", "Rust's WebAssembly target", "wasm32-unknown-unknown"),
    rust_targets("rust-cross", "Rust's macOS and Windows targets", "aarch64-apple-darwin", "x86_64-pc-windows-msvc"),
    Tool("c++", program("c++"), "a C++ compiler", apt="g++"),
    Tool("cmake", program("cmake"), apt="cmake", conda="cmake", brew="cmake"),
    Tool("pkg-config", program("pkg-config"), apt="pkgconf", conda="pkg-config", brew="pkgconf"),
    Tool("jansson", library("jansson"), "the Jansson library", apt="libjansson-dev", conda="jansson", brew="jansson"),
    Tool("curl-config", program("curl-config"), "libcurl", apt="libcurl4-openssl-dev", conda="libcurl", brew="curl"),
    Tool("shellcheck", program("shellcheck"), apt="shellcheck", conda="shellcheck", brew="shellcheck"),
    # Lucee does not start on Java 25.
    Tool(
        "jdk",
        jdk(17, 21),
        "a JDK from 17 to 21",
        apt="openjdk-17-jdk-headless openjdk-21-jdk-headless",
        conda="openjdk=17",
        brew="openjdk@17",
    ),
    Tool(
        "jdk22",
        jdk(22),
        "a JDK 22 or later",
        apt="openjdk-25-jdk-headless",
        conda="openjdk>=22",
        brew="openjdk",
        advice="Or set JAVA_HOME to one that you have.",
    ),
    Tool("mvn", program("mvn"), "Maven", apt="maven", conda="maven", brew="maven"),
    # Debian's redis-server package would start a service. It only links to redis-check-rdb, which acts by its name.
    Tool(
        "redis-server", program("redis-server|redis-check-rdb"), apt="redis-tools", conda="redis-server", brew="redis"
    ),
    Tool("redis-cli", program("redis-cli"), apt="redis-tools", conda="redis-server", brew="redis"),
    Tool("openssl", program("openssl"), apt="openssl", conda="openssl", brew="openssl"),
    Tool("faketime", program("faketime"), apt="faketime", conda="libfaketime", brew="libfaketime"),
    Tool(
        "promtool",
        program("promtool"),
        unpack="promtool prometheus",
        brew="prometheus",
        advice="Put it on the PATH. It comes with Prometheus.",
    ),
    Tool(
        "chromium",
        browser(
            "CHROMIUM",
            "chromium|chromium-browser|google-chrome|/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
        ),
        apt="chromium chromium-browser",
        brew="--cask google-chrome",
        advice="Install Chromium or Chrome, or set CHROMIUM to its full path.",
    ),
]

# Cargo can always build this, so it need not hold up the start. Another version would write another header.
CBINDGEN = Tool("cbindgen", program("cbindgen", "--version", answer=r" 0\.29\.4$"), cargo="--version 0.29.4 cbindgen")

FOR_SOAK = [
    Tool(
        "firefox",
        browser("FIREFOX", "firefox-esr|firefox|/Applications/Firefox.app/Contents/MacOS/firefox"),
        apt="firefox-esr firefox",
        brew="--cask firefox",
        advice="Install Firefox, or set FIREFOX to its full path.",
    ),
    Tool("node24", program("node", "--version", answer=r"^v24\."), "Node 24", conda="nodejs=24"),
    *map(cpython, ["3.12", "3.13", "3.14", "3.15"]),
    Tool(
        "python3.14t",
        program("python3.14t", "--version"),
        "free-threaded Python 3.14",
        conda="python-freethreading=3.14 pip",
    ),
    Tool("jdk11", jdk(11, 11), "a JDK 11", apt="openjdk-11-jdk-headless", conda="openjdk=11", brew="openjdk@11"),
    Tool(
        "gradle",
        program("gradle", "--version", answer=r"Gradle ([89]|\d\d)\."),
        "Gradle 8 or later",
        conda="gradle",
        brew="gradle",
    ),
    Tool("redis6", program("redis-server", "--version", answer=r" v=6\.2\."), "Redis 6.2", conda="redis-server=6.2.6"),
    Tool("actionlint", program("actionlint"), conda="actionlint", brew="actionlint"),
    Tool(
        "rust-oldest",
        rust_version(OLDEST_RUST),
        f"Rust {OLDEST_RUST}",
        rustup=f"toolchain install {OLDEST_RUST} --profile minimal --no-self-update",
        conda=f"rust={OLDEST_RUST}",
    ),
]

FOR_LINUX_RELEASE = [
    rust_targets("rust-musl", "Rust's musl target", f"{CPU}-unknown-linux-musl", conda=False),
    Tool("musl-gcc", program("musl-gcc"), apt="musl-tools"),
    Tool(
        "portable-gcc",
        own(f"bin/{CPU}-conda-linux-gnu-gcc"),
        "a C compiler for glibc 2.28",
        conda=f"gcc_impl_{CONDA_LINUX}=14 sysroot_{CONDA_LINUX}=2.28",
        after_conda=drop_search_path,
    ),
]

# What each name on the command line stands for.
CATALOGUE = {tool.name: [tool] for tool in [*PREREQUISITES, *FOR_TESTS, CBINDGEN, *FOR_SOAK, *FOR_LINUX_RELEASE]} | {
    "prerequisites": PREREQUISITES,
    "test-tools": FOR_TESTS,
    "soak-tools": FOR_TESTS + FOR_SOAK + (FOR_LINUX_RELEASE if platform.system() == "Linux" else []),
}
