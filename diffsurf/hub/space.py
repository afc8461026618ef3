"""What the demo's Space holds: the app, the package that it runs on, and that package's requirements."""

import re
import tomllib
from pathlib import Path

from diffsurf.errors import InputError
from diffsurf.hub.upload import Upload

_OWN_REQUIREMENT = re.compile(r"^diffsurf(?:\[(.*)])?[ \t]*$", re.MULTILINE)
_TORCH = re.compile(r"^torch[=>]=([\d.]+)\n", re.MULTILINE)
_CPU_WHEELS = "--extra-index-url https://download.pytorch.org/whl/cpu"


def space_upload(clone: Path, repo_id: str) -> Upload:
    """A Space installs its requirements before its files are there, so the package is uploaded and not installed."""
    demo = clone / "demo"
    for needed in (demo / "app.py", demo / "README.md", demo / "requirements.txt", clone / "pyproject.toml"):
        if not needed.is_file():
            raise InputError(f"{needed} is missing: run this in a clone of DiffSurf, or name one with --clone")
    files: dict[str, Path | bytes] = {path.relative_to(demo).as_posix(): path for path in _files_in(demo)}
    files |= {path.relative_to(clone).as_posix(): path for path in _files_in(clone / "diffsurf")}
    files |= {name: clone / name for name in ("LICENSE", "model_card.md")}
    files["requirements.txt"] = _requirements(clone).encode()
    return Upload(repo_id, "space", files, marker="diffsurf/__init__.py", replaces=("diffsurf/*",))


def _files_in(folder: Path) -> list[Path]:
    """Hidden files, such as an .env with a token, stay at home."""
    return [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith(".") or part == "__pycache__" for part in path.relative_to(folder).parts)
    ]


def _requirements(clone: Path) -> str:
    project = tomllib.loads((clone / "pyproject.toml").read_text())["project"]

    def expand(line: re.Match[str]) -> str:
        extras = (project["optional-dependencies"][extra] for extra in re.findall(r"[\w-]+", line[1] or ""))
        return "\n".join([*project["dependencies"], *(each for extra in extras for each in extra)])

    listed = _OWN_REQUIREMENT.sub(expand, (clone / "demo" / "requirements.txt").read_text())
    # The usual build of torch brings gigabytes of GPU libraries.
    return f"{_CPU_WHEELS}\ntorch=={_TORCH.findall(listed)[0]}+cpu\n{_TORCH.sub('', listed)}"
