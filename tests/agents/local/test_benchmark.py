import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.slow
def test_the_gpu_benchmark_runs_tiny_with_no_network(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    command = [sys.executable, ROOT / "benchmarks" / "gpu.py", "--tiny", "--trials", "2"]
    output = subprocess.check_output(command, text=True)
    assert "iicll, 2 chains" in output
    assert "Mean distance from plain float32 passes" in output
