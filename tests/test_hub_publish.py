"""`diffsurf publish` and `publish-demo`, and the cards that they write."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard

from diffsurf import DiffSurfPipeline, InputError
from diffsurf.bundled import BUNDLED, MODEL_CARD, bundled_names
from diffsurf.cli import main
from diffsurf.hub.card import model_card
from diffsurf.training.checkpoint import RunFolder
from diffsurf.training.loop import train
from train.recipes import RECIPES, build_sources

ROOT = Path(__file__).parents[1]
REPO = "your-name/model"
TOY = RECIPES["toy"][1]

pytestmark = pytest.mark.usefixtures("hub")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    main(line.split())


def card_on(hub):
    return ModelCard(hub[REPO].files()["README.md"].decode())


def test_the_projects_card_has_hub_metadata_and_covers_every_model():
    card = ModelCard.load(MODEL_CARD)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert card.data.license == project["license"].lower()
    assert (card.data.library_name, card.data.pipeline_tag) == (project["name"], "image-to-3d")
    assert all(isinstance(tag, str) for tag in card.data.tags)
    sections = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", card.text, re.DOTALL | re.MULTILINE))
    assert {"Uses", "Loading", "Differences from the paper", "Limits and biases", "Citation"} <= sections.keys()
    for title in ("Data", "Training cost", "Results"):
        assert [name for name in bundled_names() if f"`{name}`" not in sections[title]] == []


@pytest.mark.parametrize("name", bundled_names())
def test_a_bundled_model_keeps_the_projects_card_in_any_precision(name, tmp_path):
    DiffSurfPipeline.from_pretrained(name, dtype=torch.float32).save_pretrained(tmp_path)
    card = ModelCard(model_card(tmp_path, REPO))
    assert card.data.to_dict() == ModelCard.load(MODEL_CARD).data.to_dict()
    assert f"holds DiffSurf's `{name}` model" in card.text
    assert f'from_pretrained("{REPO}")' in card.text
    assert not re.findall(r"]\((?!http|#)", card.text), "a relative link is dead on the Hub"


def test_a_trained_model_gets_a_card_from_its_record_even_after_a_round_trip(hub, tmp_path):
    recipe = replace(TOY, output=tmp_path / "first", steps=2, batch_size=8, fit_examples=500)
    train(recipe, *build_sources(recipe))
    recipe = replace(recipe, output=tmp_path / "second", steps=3, base=str(tmp_path / "first" / "pipeline"))
    train(recipe, *build_sources(recipe))
    run(f"publish second/pipeline {REPO}")
    card = card_on(hub)
    assert re.findall(r"\| transformer \| `\w+` \| (\d+) \| (\d+) \|", card.text) == [("2", "16"), ("3", "24")]
    assert card.data.license is None
    assert "CMU" not in card.text and tmp_path.name not in card.text
    DiffSurfPipeline.from_pretrained(REPO).push_to_hub(REPO, license="mit")
    assert (card_on(hub).text, card_on(hub).data.license) == (card.text, "mit")


@pytest.mark.parametrize("by_the_trainer", [True, False])
def test_a_tuned_model_is_not_taken_for_its_base_and_keeps_its_credits(hub, tmp_path, by_the_trainer):
    pipeline = DiffSurfPipeline.from_pretrained("hand")
    with torch.no_grad():
        next(pipeline.transformer.network.parameters()).mul_(1.1)
    if by_the_trainer:
        cost = {"step": 7, "examples": 56, "seconds": 6.0, "processes": 1}
        RunFolder(replace(TOY, surface="folder")).save_pipeline(pipeline, tmp_path / "tuned", cost)
        pipeline = DiffSurfPipeline.from_pretrained(tmp_path / "tuned")
    pipeline.push_to_hub(REPO)
    text = card_on(hub).text
    assert "started as DiffSurf's `hand` model" in text and "Boris Graudt" in text
    assert "holds DiffSurf's" not in text and "1-NNA" not in text
    assert ("| `folder` | 7 | 56 | 0.1 |" in text) == by_the_trainer


def test_a_dry_run_contacts_nobody_and_lists_what_a_real_one_sends(hub, capsys):
    run(f"publish hand {REPO} --dry-run")
    listing = capsys.readouterr().out
    assert not hub.requests
    run(f"publish hand {REPO}")
    sent = {name: data for name, data in hub[REPO].files().items() if name != ".gitattributes"}
    assert dict(re.findall(r"^ +([\d,]+)  (\S+)$", listing, re.MULTILINE)) == {
        f"{len(data):,}": name for name, data in sent.items()
    }
    assert sent["README.md"].decode() in listing
    weights = "transformer/diffusion_pytorch_model.safetensors"
    assert sent[weights] == (BUNDLED / "hand" / weights).read_bytes()
    assert len(hub[REPO].commits) == 2, "the repository's first, and ours"


def test_a_new_repository_is_private_unless_asked_and_an_old_one_never_changes(hub, monkeypatch):
    Path("mine.md").write_text("# My hands\n")
    run(f"publish hand {REPO} --card mine.md")
    run("publish hand your-name/open --public")
    assert (hub[REPO].private, hub["your-name/open"].private) == (True, False)
    assert card_on(hub).text.strip() == "# My hands"
    with pytest.raises(SystemExit, match="exists and is private"):
        run(f"publish hand {REPO} --public")
    with pytest.raises(InputError, match="exists and is public"):
        DiffSurfPipeline.from_pretrained("hand").push_to_hub("your-name/open", private=True)
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(InputError, match="If it is private, run `hf auth login`"):
        DiffSurfPipeline.from_pretrained(REPO)
    with pytest.raises(SystemExit, match=r"401.*hf auth login"):
        run("publish hand your-name/another")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("publish nobody your-name/model", "no model 'nobody'"),
        ("publish your-name/absent your-name/model", "no model 'your-name/absent'"),
        ("publish your-name/thesis your-name/model", "no model_index.json"),
        ("publish hand model", "OWNER/NAME"),
        ("publish hand a/b/c --dry-run", "OWNER/NAME"),
        ("publish hand not-yours/model", "403: You don't have the rights"),
        ("publish hand your-name/thesis", "already holds something else"),
        ("publish hand your-name/model --card absent.md", "absent.md"),
        ("publish hand your-name/model --card broken.md", "broken.md is not a model card"),
        ("publish hand your-name/model --license mine", '"license" must be one of'),
        ("publish-demo your-name/demo", "run this in a clone"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(hub, line, message):
    Path("broken.md").write_text("---\ntags: [\n---\n")
    hub.add("your-name/thesis", {"thesis.tex": b"mine"})
    with pytest.raises(SystemExit, match=message):
        run(line)
    assert [len(repository.commits) for repository in hub.repositories.values()] == [1]


def test_an_upload_that_breaks_off_commits_nothing_and_can_be_repeated(hub):
    hub.out_of_storage = True
    with pytest.raises(SystemExit, match="413: Storage limit reached"):
        run(f"publish hand {REPO}")
    assert list(hub[REPO].files()) == [".gitattributes"]
    hub.out_of_storage = False
    run(f"publish hand {REPO}")
    assert "model_index.json" in hub[REPO].files()
