"""`diffsurf publish` and `diffsurf publish-demo`"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

if TYPE_CHECKING:
    from diffsurf.hub.upload import Upload

RepoId = Annotated[str, tyro.conf.arg(metavar="REPO_ID")]


@dataclass(frozen=True)
class Publishing:
    dry_run: bool = False
    """Show what would be uploaded, and contact nobody."""
    public: bool = False
    """Make a new repository public. One that exists keeps its visibility."""
    revision: str | None = None
    """The branch to commit to, which is made if need be."""
    message: str | None = None
    """The commit's message."""

    def carry_out(self, upload: "Upload", shown: str) -> None:
        """Upload, or list the files and print the one named `shown`, which was written for this upload."""
        sizes = upload.sizes()
        amount = f"{len(sizes)} files ({sum(sizes.values()) / 1e6:.1f} MB)"
        if self.dry_run:
            print(f"--- {shown} ---\n{upload.text(shown)}\n--- files ---")
            for name, size in sizes.items():
                print(f"{size:>12,}  {name}")
            visibility = "public" if self.public else "private"
            print(f"Dry run: {amount} would go to the {upload.repo_type} {upload.repo_id}, {visibility} if it is new.")
            return
        commit = upload.send(
            private=False if self.public else None, revision=self.revision, commit_message=self.message
        )
        print(f"Uploaded {amount}: {commit.commit_url}")


def publish(
    model: Annotated[str, tyro.conf.arg(metavar="MODEL")],
    repo_id: RepoId,
    /,
    publishing: Publishing,
    license: str | None = None,
    card: Path | None = None,
) -> None:
    """Upload a model and its card to the Hugging Face Hub.

    Args:
        model: A bundled name, a folder or a Hub id.
        repo_id: OWNER/NAME. A new repository is private unless --public is given.
        license: A Hub licence id for the card, such as mit. Your own model has none unless you give one.
        card: A Markdown file, in place of the card that is written from the model.
    """
    from diffsurf import DiffSurfPipeline
    from diffsurf.hub.model import model_upload
    from diffsurf.pipelines.loading import locate

    folder = locate(model, {})
    # Loaded only to prove that it can be: the files go as they are stored, whatever precision this processor likes.
    DiffSurfPipeline.from_pretrained(folder)
    publishing.carry_out(model_upload(folder, repo_id, license=license, card=card), shown="README.md")


def publish_demo(repo_id: RepoId, /, publishing: Publishing, clone: Path = Path()) -> None:
    """Upload the demo to the Hugging Face Hub as a Space.

    Args:
        repo_id: OWNER/NAME. A new Space is private unless --public is given.
        clone: The clone of DiffSurf whose demo and package are uploaded.
    """
    from diffsurf.hub.space import space_upload

    publishing.carry_out(space_upload(clone, repo_id), shown="requirements.txt")
