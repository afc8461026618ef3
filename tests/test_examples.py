import re
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from diffusers import DiffusionPipeline

import diffsurf
from diffsurf.pipelines.loading import BUNDLED, bundled_names

ROOT = Path(__file__).parents[1]
TASKS = {"unconditional": "", "pose": "Pose", "morph": "Morph", "fit": "Fit"}


@pytest.mark.parametrize("task", TASKS)
def test_each_example_runs_and_loads_as_a_custom_pipeline(task, tmp_path, monkeypatch):
    path = ROOT / "pipelines" / f"{task}.py"
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    assert list(tmp_path.glob("*.glb"))
    pipeline = DiffusionPipeline.from_pretrained(BUNDLED / "human", custom_pipeline=str(path), trust_remote_code=True)
    assert type(pipeline) is getattr(diffsurf, f"DiffSurf{TASKS[task]}Pipeline")


@pytest.mark.parametrize("page", ["README.md", "docs/generating.md", "docs/editing.md"])
def test_the_python_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)), namespace)
    assert any(isinstance(value, diffsurf.DiffSurfOutput) for value in namespace.values())


def test_the_wheel_holds_the_weights_and_works_alone(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    weights = list(tmp_path.glob("diffsurf/weights/*/*/*.safetensors"))
    assert sorted({path.parents[1].name for path in weights}) == bundled_names()
    assert sum(path.stat().st_size for path in weights) < 48e6
    code = (
        "import sys, os; sys.modules.update(anny=None, train=None); import diffsurf.cli;"
        "assert diffsurf.__file__.startswith(os.getcwd()); diffsurf.cli.main('generate -n 2 -o people'.split());"
        "assert 'diffsurf.training' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("people/*.glb"))) == 2
