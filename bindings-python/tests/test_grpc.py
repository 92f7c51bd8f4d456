import subprocess
import sys
from pathlib import Path


def test_grpc_in_a_process_of_its_own():
    """grpc's threads and fork handlers last as long as the process, and would reach the tests that fork."""
    suites = sorted(Path(__file__).parent.glob("grpc_suite_*.py"))
    done = subprocess.run([sys.executable, "-m", "pytest", "--quiet", *suites], capture_output=True, text=True)
    assert suites and done.returncode == 0, done.stdout + done.stderr
