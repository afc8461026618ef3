"""The files of pipelines/, and the wheel."""

import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from diffsurf.bundled import ENTRIES, bundled_names
from diffsurf.formats import read_vertices

ROOT = Path(__file__).parents[1]


# image.py needs a photo, and runs in test_image.py.
@pytest.mark.parametrize("task", sorted({entry.stem for entry in ENTRIES.glob("*.py")} - {"image"}))
def test_each_example_runs(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ENTRIES / f"{task}.py"), run_name="__main__")
    assert read_vertices(next(tmp_path.glob("*.glb"))).size


def test_the_wheel_holds_the_weights_and_works_alone(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    weights = list(tmp_path.glob("diffsurf/weights/*/*/*.safetensors"))
    assert sorted({path.parents[1].name for path in weights}) == bundled_names()
    assert sum(path.stat().st_size for path in weights) < 48e6
    code = (
        "import sys, os; sys.modules.update(anny=None, train=None); import diffsurf.cli;"
        "assert diffsurf.__file__.startswith(os.getcwd()); diffsurf.cli.main('generate -n 2 -o people'.split());"
        "diffsurf.cli.main('publish hand your-name/hand --dry-run'.split());"
        "assert 'diffsurf.training' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "## Limits and biases" in printed and "pose.py" in printed
    assert len(list(tmp_path.glob("people/*.glb"))) == 2
