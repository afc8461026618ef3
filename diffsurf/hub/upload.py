"""A set of files, and the one commit that puts them on the Hub."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, ModelInfo, RepoCard, SpaceInfo
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id

from diffsurf import __version__
from diffsurf.errors import InputError
from diffsurf.hub.errors import explained

_IN_AN_EMPTY_REPOSITORY = {".gitattributes", "README.md"}


@dataclass(frozen=True)
class Upload:
    """Making one contacts nobody, which is all that a dry run does."""

    repo_id: str
    repo_type: Literal["model", "space"]
    files: Mapping[str, Path | bytes]
    """By their paths in the repository."""
    marker: str
    """The file that tells an earlier upload from some other repository of the owner's."""
    replaces: tuple[str, ...]
    """Patterns of files that an earlier upload may have left, and that are removed unless uploaded again."""

    def __post_init__(self) -> None:
        with explained(self.repo_id):
            validate_repo_id(self.repo_id)
            if "/" not in self.repo_id:
                raise HFValidationError(self.repo_id)

    def sizes(self) -> dict[str, int]:
        return {
            name: len(content) if isinstance(content, bytes) else content.stat().st_size
            for name, content in sorted(self.files.items())
        }

    def text(self, name: str) -> str:
        content = self.files[name]
        return (content if isinstance(content, bytes) else content.read_bytes()).decode()

    def send(
        self,
        *,
        private: bool | None = None,
        revision: str | None = None,
        commit_message: str | None = None,
        create_pr: bool = False,
        token: str | bool | None = None,
    ) -> CommitInfo:
        """A new repository is private unless `private` is False. One that exists keeps its visibility."""
        api = HfApi(token=token, library_name="diffsurf", library_version=__version__)
        with explained(self.repo_id):
            self._validate_card()
            if (existing := self._look_up(api)) is None:
                sdk = "gradio" if self.repo_type == "space" else None
                api.create_repo(self.repo_id, repo_type=self.repo_type, private=private is not False, space_sdk=sdk)
            else:
                self._check_update(existing, private)
            if revision is not None and not revision.startswith("refs/pr/"):
                api.create_branch(self.repo_id, branch=revision, repo_type=self.repo_type, exist_ok=True)
            stale = [
                CommitOperationDelete(name)
                for name in api.list_repo_files(self.repo_id, repo_type=self.repo_type, revision=revision)
                if name not in self.files and any(fnmatch(name, pattern) for pattern in self.replaces)
            ]
            return api.create_commit(
                self.repo_id,
                [*stale, *(CommitOperationAdd(name, content) for name, content in self.files.items())],
                commit_message=commit_message or f"Upload with diffsurf {__version__}",
                repo_type=self.repo_type,
                revision=revision,
                create_pr=create_pr,
            )

    def _validate_card(self) -> None:
        """Committing does this too, but only after the repository has been made."""
        try:
            RepoCard(self.text("README.md")).validate(self.repo_type)
        except ValueError as error:
            raise InputError(f"the Hub refused the card's metadata: {error}") from None

    def _look_up(self, api: HfApi) -> ModelInfo | SpaceInfo | None:
        try:
            return (api.space_info if self.repo_type == "space" else api.model_info)(self.repo_id)
        except RepositoryNotFoundError:
            return None

    def _check_update(self, existing: ModelInfo | SpaceInfo, private: bool | None) -> None:
        names = {file.rfilename for file in existing.siblings or ()}
        if self.marker not in names and names - _IN_AN_EMPTY_REPOSITORY:
            raise InputError(f"{self.repo_id} already holds something else, with no {self.marker}: choose another name")
        if private is not None and existing.private == (not private):
            visibility = "private" if existing.private else "public"
            raise InputError(f"{self.repo_id} exists and is {visibility}: change that in its settings on the Hub")
