"""Files that appear whole or not at all."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only when the block ends without an error."""
    path = path.resolve()  # write through a link, not over it
    with _draft(path.parent) as draft:
        with draft.open("xb") as file:
            yield file
            if path.exists():
                # The old contents are about to go, so the new ones must be on the disk first.
                file.flush()
                os.fsync(file.fileno())
                shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def atomic_folder(folder: Path, outdated: Iterable[str] = ()) -> Iterator[Path]:
    """An empty folder whose files move into `folder` only when the block ends without an error.

    Files already there stay, unless they are replaced or match a pattern in `outdated`.
    """
    with _draft(folder) as draft:
        draft.mkdir()
        try:
            yield draft
            stale = {path for pattern in outdated for path in folder.glob(pattern)}
            # The top level goes last, since it is what says that the rest is there.
            for path in sorted(filter(Path.is_file, draft.rglob("*")), key=lambda path: -len(path.parts)):
                target = folder / path.relative_to(draft)
                target.parent.mkdir(parents=True, exist_ok=True)
                stale.discard(path.replace(target))
            for path in stale:
                path.unlink()
        finally:
            shutil.rmtree(draft)


class NumberedFiles:
    """Adds `stem_000000.suffix`, `stem_000001.suffix`... to a folder, after those already there."""

    def __init__(self, folder: Path, stem: str, suffix: str) -> None:
        self._folder, self._stem, self._suffix = folder, stem, suffix
        pattern = re.compile(rf"{re.escape(stem)}_([0-9]+)\.\w+", re.IGNORECASE)
        taken = (pattern.fullmatch(path.name) for path in folder.glob("*"))
        self._number = max((int(match[1]) + 1 for match in taken if match), default=0)

    def add(self, contents: bytes) -> Path:
        with _draft(self._folder) as draft:
            draft.write_bytes(contents)
            path = self._claim_name()
            try:
                return draft.replace(path)
            except BaseException:
                path.unlink()
                raise

    def _claim_name(self) -> Path:
        # Creation is exclusive, so two runs that write to one folder cannot take the same number.
        while True:
            path = self._folder / f"{self._stem}_{self._number:06d}{self._suffix}"
            self._number += 1
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                return path


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """A hidden name in `folder`. Nothing is left under it, and on failure no folder made for it."""
    missing = [place for place in (folder, *folder.parents) if not place.exists()]
    draft = folder / f".diffsurf-{secrets.token_hex(8)}.part"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield draft
    except BaseException:
        with suppress(OSError):
            draft.unlink(missing_ok=True)
            for place in missing:
                place.rmdir()
        raise
