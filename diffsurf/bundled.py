"""The files that come with the package: models, their card, and the entries for `custom_pipeline=`."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel has copies of what a clone keeps beside the package.
_PROJECT = _PACKAGE / "project" if (_PACKAGE / "project").is_dir() else _PACKAGE.parent

BUNDLED = _PACKAGE / "weights"
MODEL_CARD = _PROJECT / "model_card.md"
ENTRIES = _PROJECT / "pipelines"


def bundled_names() -> list[str]:
    return sorted(index.parent.name for index in BUNDLED.glob("*/model_index.json"))
