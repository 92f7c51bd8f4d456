"""What the make rules ask of a machine."""

import os
import re
import subprocess
import unittest

from checkout import ROOT
from toolbox.catalogue import CATALOGUE

# What macOS lacks: GNU's utilities and flags, bash 4, and the syntax of GNU make 3.82 and later.
NOT_ON_MACOS = re.compile(
    r"\b(sed -i|grep -\w*P|install -D|xargs -[rd]|readlink -f|stat -c|date -d|cp -[tu]|nproc|timeout \d|--owner"
    r"|coproc|mapfile|readarray|declare -A)\b|\|&|&>>|\$\{\w+(,,|\^\^)"
    r"|\.SHELLFLAGS|\.ONESHELL|\$\((file|let) |^\S+ (!|::)=",
    re.MULTILINE,
)


def plan(goal):
    """The commands that a goal would run in a fresh checkout."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    command = [os.environ.get("MAKE", "make"), "--dry-run", "--always-make", goal]
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True)


def names(*asked):
    return {tool.name for name in asked for tool in CATALOGUE[name]}


def needs(goal):
    return names(*re.findall(r"^scripts/tools (\S+)$", plan(goal), re.MULTILINE))


class RulesTest(unittest.TestCase):
    def test_the_demo_needs_only_the_prerequisites(self):
        self.assertEqual(needs("demo"), names("prerequisites"))
        self.assertNotRegex(plan("demo"), "wasm32|pip |venv")

    def test_linting_rust_needs_only_clippy(self):
        self.assertEqual(needs("lint-rust"), {"clippy"})

    def test_the_tests_ask_for_their_tools_first(self):
        self.assertEqual(plan("test").splitlines()[:2], ["scripts/tools prerequisites", "scripts/tools test-tools"])
        self.assertEqual(needs("test"), names("prerequisites", "test-tools", "cbindgen"))
        self.assertNotIn("scripts/portable", plan("test"))

    def test_nothing_needs_what_macos_lacks(self):
        search = ["git", "grep", "--no-index", "--exclude-standard", "-lE", "^#!.*(bash|/sh)$", "--", ":!*.md"]
        scripts = subprocess.check_output(search, cwd=ROOT, text=True).split()
        rules = [ROOT / "Makefile", *ROOT.glob("*/*.mk"), *ROOT.glob("bindings-jvm/*/*.mk")]
        self.assertIn("scripts/portable", scripts)
        for path in [*rules, *(ROOT / script for script in scripts)]:
            with self.subTest(path=path):
                self.assertNotRegex(path.read_text(encoding="utf-8"), NOT_ON_MACOS)
