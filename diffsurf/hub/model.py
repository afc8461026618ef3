"""What a model's repository holds."""

from pathlib import Path

from diffsurf.bundled import ENTRIES
from diffsurf.formats.saved_model import INDEX, component_files, portable_config
from diffsurf.hub.card import model_card
from diffsurf.hub.upload import Upload


def model_upload(folder: Path, repo_id: str, *, license: str | None = None, card: Path | None = None) -> Upload:
    """The saved pipeline in `folder`, its card, and the entries for `custom_pipeline=`. Nothing else in it is sent."""
    files: dict[str, Path | bytes] = {
        path.relative_to(folder).as_posix(): portable_config(path) if path.suffix == ".json" else path
        for path in (folder / INDEX, *component_files(folder))
    }
    files |= {entry.name: entry for entry in ENTRIES.glob("*.py")}
    files["README.md"] = model_card(folder, repo_id, license=license, own=card).encode()
    return Upload(repo_id, "model", files, marker=INDEX, replaces=("*/*.safetensors", "*/*.json"))
