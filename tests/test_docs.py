"""Every snippet of every page, in the page's order. doc_inputs.py makes the files that they name."""

import json
import re
import shlex
import shutil
import tomllib
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

import train.train as training_script
from diffsurf import DiffSurfPipeline
from diffsurf.cli import main
from tests import doc_inputs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "model_card.md", *sorted(ROOT.glob("docs/*.md"))]
_DEMO_ADDRESS = re.compile(r"http://(127\.0\.0\.1|localhost):\d+/?")
_OF_A_CLONE = ("diffsurf", "demo", "pipelines", "pyproject.toml", "LICENSE", "model_card.md")


def snippets(page):
    return re.findall(r"^```(python|sh|json)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def inputs(human, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    doc_inputs.make_files(folder, human)
    for name in _OF_A_CLONE:
        (folder / name).symlink_to(ROOT / name)
    return folder, doc_inputs.make_variables(human)


@contextmanager
def demo_if_needed(code, folder):
    """A client's snippet talks to a demo of this test's own, and not to whatever is on the usual port."""
    if not _DEMO_ADDRESS.search(code):
        yield code
        return
    with pytest.importorskip("tests.demo_server").serving(folder) as server:
        yield _DEMO_ADDRESS.sub(server.url, code)


class ReachedTheData(Exception):
    pass


def parse_training_options(arguments, monkeypatch):
    """The recipes themselves run in test_training.py and test_own_data.py."""

    def stop(*_):
        raise ReachedTheData

    for step in ("build_sources", "plan"):
        monkeypatch.setattr(training_script, step, stop)
    with pytest.raises((ReachedTheData, SystemExit)) as end:
        training_script.run(arguments)
    assert end.type is ReachedTheData or end.value.code == 0


def run_command(words, monkeypatch):
    """Runs `diffsurf`, parses training, and for the rest checks that what they name exists."""
    match words:
        case ["diffsurf", *arguments]:
            main(arguments)
        case _ if "train/train.py" in words:
            parse_training_options(words[words.index("train/train.py") + 1 :], monkeypatch)
        case ["pip", "install", *_, target]:
            extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            assert set(re.findall(r"\w+", target.partition("[")[2])) <= extras.keys()
        case ["make", target, *_]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()
        case ["python", "-m", module, *_]:
            assert find_spec(module)
        case ["python", script, *_]:
            assert (ROOT / script).is_file()


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_the_snippets_run(page, inputs, hub, tmp_path, monkeypatch):
    if any("diffsurf recover" in code for _, code in snippets(page)):
        pytest.importorskip("mediapipe")
    folder, variables = inputs
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "page", symlinks=True))
    namespace = variables | {"pipe": DiffSurfPipeline.from_pipe(variables["pipe"])}
    for language, code in snippets(page):
        if language == "python":
            with demo_if_needed(code, tmp_path) as runnable:
                exec(compile(runnable, page.name, "exec"), namespace)
        elif language == "json":
            json.loads(code)
        else:
            for line in code.replace("\\\n", " ").replace("&&", "\n").splitlines():
                print(f"$ {line}")
                run_command(shlex.split(line, comments=True), monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], target
