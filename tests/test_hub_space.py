"""`diffsurf publish-demo`, and the Space that it makes."""

import shutil
from importlib import metadata
from pathlib import Path

import pytest
from huggingface_hub import SpaceCard
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from diffsurf.cli import main
from diffsurf.formats import read_vertices
from diffsurf.hub.space import space_upload

ROOT = Path(__file__).parents[1]
REPO = "your-name/demo"


def requirements_in(text):
    return [Requirement(line) for line in text.splitlines() if line and not line.startswith(("-", "#"))]


def installed_by(requirements):
    """The distributions that pip would bring, going by those installed here."""
    found, pending = set(), [(requirement, "") for requirement in requirements]
    while pending:
        requirement, wanted_for = pending.pop()
        if requirement.marker is None or requirement.marker.evaluate({"extra": wanted_for}):
            name = canonicalize_name(requirement.name)
            for extra in {"", *requirement.extras}:
                if (name, extra) not in found:
                    found.add((name, extra))
                    pending += [(Requirement(each), extra) for each in metadata.requires(name) or ()]
    return {name for name, _ in found}


def test_a_dry_run_contacts_nobody_and_shows_requirements_that_need_no_other_file(hub, capsys):
    main(["publish-demo", REPO, "--dry-run", "--clone", str(ROOT)])
    upload = space_upload(ROOT, REPO)
    assert upload.text("requirements.txt") in capsys.readouterr().out
    assert not hub.requests
    required = requirements_in(upload.text("requirements.txt"))
    assert not any(each.url or each.name == "diffsurf" for each in required)
    assert [str(each.specifier).endswith("+cpu") for each in required if each.name == "torch"] == [True]
    # The builder installs this release of Gradio in the same breath as the requirements.
    card = SpaceCard(upload.text("README.md")).data
    assert card.sdk_version in next(each.specifier for each in required if each.name == card.sdk)
    assert card.app_file in upload.files


def test_hidden_files_and_bytecode_stay_at_home(tmp_path):
    shutil.copytree(ROOT / "demo", tmp_path / "demo", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    before = space_upload(tmp_path, REPO).files.keys()
    for name in (".env", ".gradio/key.pem", "__pycache__/app.pyc"):
        (tmp_path / "demo" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "demo" / name).write_text("mine")
    assert space_upload(tmp_path, REPO).files.keys() == before


def test_the_space_runs_on_its_own_files_and_requirements(hub, tmp_path, monkeypatch):
    pytest.importorskip("mediapipe")
    gradio_client = pytest.importorskip("gradio_client")
    demo_server = pytest.importorskip("tests.demo_server")
    main(["publish-demo", REPO, "--clone", str(ROOT)])
    assert (hub[REPO].sdk, hub[REPO].private) == ("gradio", True)
    space = tmp_path / "uploaded"
    for name, data in hub[REPO].files().items():
        (space / name).parent.mkdir(parents=True, exist_ok=True)
        (space / name).write_bytes(data)

    allowed = installed_by(requirements_in((space / "requirements.txt").read_text())) | {"diffsurf"}
    owners = metadata.packages_distributions()
    absent = [module for module, names in owners.items() if not allowed.intersection(map(canonicalize_name, names))]
    assert "pytest" in absent
    isolation = (
        f"import os, sys; sys.modules.update(dict.fromkeys({[*absent, 'train', 'tests', 'benchmarks']}))\n"
        "import diffsurf; assert os.path.samefile(diffsurf.__path__[0], 'diffsurf')\n"
    )
    monkeypatch.setattr(demo_server, "DEMO", space)
    monkeypatch.setattr(demo_server, "_LAUNCHER", isolation + demo_server._LAUNCHER)
    with demo_server.serving(tmp_path) as server:
        client = gradio_client.Client(server.url, download_files=tmp_path, analytics_enabled=False, verbose=False)
        path, _ = client.predict(model="dog", count=1, file_format="npz", api_name="/generate")
        client.close()
    assert len(read_vertices(path)) == 1
