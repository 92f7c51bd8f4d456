"""A copy of the files that the scripts read, with no git history, for a test to change."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class CheckoutTest(unittest.TestCase):
    def copy(self, *paths):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for path in ["scripts", *paths]:
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / path).is_dir() else shutil.copy)(ROOT / path, self.root / path)

    def read(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def edit(self, path, old, new):
        self.assertIn(old, self.read(path))
        (self.root / path).write_text(self.read(path).replace(old, new, 1), encoding="utf-8")

    def run_script(self, name, *arguments, fails=False):
        """Checks how the script ends, and gives what it complained of."""
        done = subprocess.run(
            [sys.executable, self.root / "scripts" / name, *arguments], capture_output=True, text=True
        )
        self.assertEqual(done.returncode, int(fails), done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        return done.stderr
