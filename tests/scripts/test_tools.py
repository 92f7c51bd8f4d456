"""scripts/tools, on a machine whose PATH holds only what each test puts there."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from checkout import ROOT

PREFIX = 'while [ "$1" != --prefix ]; do shift; done'


class ToolsTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.bin, self.found = self.root / "bin", self.root / "tools/found"
        self.bin.mkdir()

    def put(self, name, script=""):
        (self.bin / name).write_text(f'#!/bin/sh\nPATH="$PATH:/usr/bin:/bin"\n{script}\n')
        (self.bin / name).chmod(0o755)

    def put_apt(self, offers):
        """An apt that has these packages, each with a program of its own name, and a sudo that asks no password."""
        self.put("sudo", 'shift; exec "$@"')
        (self.bin / "env").symlink_to("/usr/bin/env")
        self.put(
            "apt-get",
            f"""case "$*" in
              *--simulate*) case $3 in {offers}) echo Inst ;; *) exit 100 ;; esac ;;
              *install*) for word; do case $word in {offers}) cp "$0" {self.bin}/$word ;; esac; done ;;
            esac""",
        )

    def put_micromamba(self, script='mkdir -p "$2/bin" && cp "$0" "$2/bin/${2##*/}"'):
        self.put("micromamba", f"{PREFIX}; {script}")

    def tools(self, *names, fails=False, **variables):
        path = os.pathsep.join(map(str, [self.found / "jdk/bin", self.bin, self.found]))
        environment = {"PATH": path, "TOOLS": str(self.root / "tools"), **variables}
        command = [sys.executable, ROOT / "scripts/tools", *names]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
        self.assertEqual(done.returncode, int(fails), done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        return done.stderr

    def link(self, name):
        return (self.found / name).readlink().relative_to(self.root).as_posix()

    def test_the_path_comes_first_and_nothing_is_installed(self):
        self.put("cmake")
        self.put_apt("cmake")
        self.put_micromamba()
        self.assertEqual(self.tools("cmake"), "")
        self.assertEqual(self.link("cmake"), "bin/cmake")

    def test_the_systems_packages_come_before_micromamba(self):
        self.put_apt("cmake")
        self.put_micromamba()
        self.tools("cmake", "shellcheck")
        self.assertEqual(self.link("cmake"), "bin/cmake")
        self.assertEqual(self.link("shellcheck"), "tools/installed/shellcheck/bin/shellcheck")

    def test_what_was_installed_is_used_again_until_the_path_has_one(self):
        self.put_micromamba()
        self.tools("cmake")
        self.assertEqual(self.tools("cmake"), "")
        self.assertEqual(self.link("cmake"), "tools/installed/cmake/bin/cmake")
        self.put("cmake")
        self.tools("cmake")
        self.assertEqual(self.link("cmake"), "bin/cmake")

    def test_a_stand_in_that_only_passes_on_to_our_own_link_is_not_taken(self):
        self.put("python3.12", 'PATH=${PATH#*/bin:*/bin:}; PATH=${PATH%:/usr/bin:/bin}; exec python3.12 "$@"')
        self.put_micromamba("""mkdir -p "$2/bin" && ln -s /usr/bin/true "$2/bin/python3.12" """)
        for _ in range(2):
            self.tools("python3.12")
            self.assertEqual(self.link("python3.12"), "tools/installed/python3.12/bin/python3.12")

    def test_a_rustup_that_hangs_is_stopped_and_micromamba_takes_over(self):
        self.put("rustup", "exec sleep 600")
        self.put_micromamba('mkdir -p "$2/lib/rustlib/wasm32-unknown-unknown/lib"')
        self.assertIn("rustup was stopped after 0.1 s", self.tools("rust-wasm", RUSTUP_SECONDS="0.1"))
        self.assertEqual(self.link("rust-wasm"), "tools/installed/rust-wasm")

    def test_all_that_is_missing_is_named_at_once_with_its_command(self):
        self.put("rustup", "exit 1")
        self.put("apt-get", '[ "$2 $3" = "--simulate cmake" ] && echo Inst')
        (self.bin / "env").symlink_to("/usr/bin/env")
        self.put("node", "echo v18.20.0")
        report = self.tools("cmake", "rust-wasm", "redis6", "node", fails=True).partition("Not found")[2]
        for words in [
            "sudo apt-get install cmake",
            "rustup target add wasm32-unknown-unknown",
            "Install micromamba",
            "redis-server=6.2.6",
            "Node 20 or later",
        ]:
            self.assertIn(words, report)

    def test_a_browser_that_a_variable_names_is_the_only_one_tried(self):
        self.put("chromium")
        self.put("other")
        self.tools("chromium", CHROMIUM=str(self.bin / "other"))
        self.assertEqual(self.link("chromium"), "bin/other")
        self.assertIn("CHROMIUM", self.tools("chromium", fails=True, CHROMIUM=str(self.bin / "absent")))

    def test_a_jdk_is_chosen_by_its_version(self):
        for version in ("21.0.4", "26"):
            (self.root / version / "bin").mkdir(parents=True)
            self.put(f"../{version}/bin/javac", f"echo javac {version}")
        (self.bin / "javac").symlink_to(self.root / "26/bin/javac")
        self.tools("jdk", "jdk22", JAVA_HOME=str(self.root / "21.0.4"))
        self.assertEqual((self.link("jdk"), self.link("jdk22")), ("21.0.4", "26"))
