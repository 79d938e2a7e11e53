"""Gates an attention function from pytest. conform must be on PATH."""

import subprocess
import sys
from pathlib import Path

import pytest

ENGINE = f"{Path(__file__).parents[1] / 'numpy' / 'attention.py'}:attention"


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_attention_conforms(dtype):
    command = ["conform", "run", ENGINE, "--python", sys.executable, "--dtype", dtype]
    result = subprocess.run([*command, "--effort", "quick"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
