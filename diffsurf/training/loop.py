"""The training loop: a budget, checkpoints to resume from, and a saved pipeline at the end."""

import copy
import time
from dataclasses import dataclass

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast
from torch import nn
from tqdm import tqdm

from diffsurf.errors import InputError
from diffsurf.models.precision import has_fast_bfloat16
from diffsurf.pipelines.unconditional import DiffSurfPipeline
from diffsurf.training.checkpoint import RunFolder
from diffsurf.training.data import SurfaceSource
from diffsurf.training.lessons import lesson_for
from diffsurf.training.prepare import starting_pipeline
from diffsurf.training.recipe import Recipe
from diffsurf.training.tasks import GROUP_SIZE

_WARM_UP = 0.02
_HOLD = 0.15  # the share of the budget after which the rate falls linearly to zero


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    examples: int = 0

    def share_of(self, recipe: Recipe) -> float:
        return max(self.step / (recipe.steps or np.inf), self.seconds / 60 / (recipe.minutes or np.inf))


def train(recipe: Recipe, source: SurfaceSource, validation: SurfaceSource, summary: str = "") -> None:
    """Train into `recipe.output`, going on from the checkpoint there if it has one."""
    _check(recipe)
    bfloat16 = has_fast_bfloat16(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    # Unless told that there is only the CPU, accelerate leaves several processes unaware of each other.
    accelerator = Accelerator(cpu=not torch.accelerator.is_available(), mixed_precision="bf16" if bfloat16 else "no")
    run = RunFolder(recipe)
    checkpoint = run.load_checkpoint()
    if summary:
        accelerator.print(summary)
    if accelerator.is_main_process and checkpoint is None:
        torch.manual_seed(recipe.seed)
        run.save_pipeline(starting_pipeline(recipe, source), run.start)
    accelerator.wait_for_everyone()

    # The pipeline holds the moving average of the weights, and `student` the weights that train.
    pipeline = DiffSurfPipeline.from_pretrained(run.start, dtype=torch.float32).to(accelerator.device)
    student = copy.deepcopy(pipeline.components[recipe.component])
    network, average = student.network, pipeline.components[recipe.component].network
    optimizers = _make_optimizers(network, recipe)
    stateful = [network, average, *optimizers]
    progress = Progress()
    if checkpoint is not None:
        progress = Progress(**checkpoint["progress"])
        for part, state in zip(stateful, checkpoint["states"], strict=True):
            part.load_state_dict(state)
    if recipe.compile:
        for block in network.blocks:
            block.compile(dynamic=False)
    # Only the network is wrapped, because mixed precision must not reach the Gaussian.
    student.network = accelerator.prepare(network)

    lesson, exam = (lesson_for(recipe.component, pipeline, each) for each in (source, validation))
    bar = tqdm(total=100, disable=not accelerator.is_main_process, bar_format="{l_bar}{bar}| {elapsed}{postfix}")
    last_checkpoint, smooth_loss = progress.seconds, None
    while (share := progress.share_of(recipe)) < 1:
        started = time.monotonic()
        # A seed for each step makes a resumed run see the data that an unbroken one would.
        seed = np.random.SeedSequence([recipe.seed, progress.step, accelerator.process_index]).generate_state(1)
        generator = torch.Generator().manual_seed(int(seed[0]))
        loss = lesson.loss(student, recipe.batch_size, generator)
        accelerator.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        rate = recipe.learning_rate * min(0.05 + share / _WARM_UP, 1, (1 - share) / (1 - _HOLD))
        _apply_gradients(optimizers, rate)
        _update_average(average, network, min(recipe.ema_decay, progress.step / (progress.step + 30)))

        progress.step += 1
        progress.examples += recipe.batch_size * accelerator.num_processes
        # All processes go by one clock, so that they stop at the same step.
        progress.seconds += float(broadcast(torch.tensor(time.monotonic() - started, device=accelerator.device)))
        smooth_loss = loss.item() if smooth_loss is None else 0.98 * smooth_loss + 0.02 * loss.item()
        bar.set_postfix_str(f"step {progress.step}, loss {smooth_loss:.4f}", refresh=False)
        bar.update(min(100, 100 * progress.share_of(recipe)) - bar.n)

        due = progress.seconds - last_checkpoint >= 60 * recipe.checkpoint_minutes
        if accelerator.is_main_process and (due or progress.share_of(recipe) >= 1):
            last_checkpoint = progress.seconds
            run.save_checkpoint({"progress": vars(progress), "states": [part.state_dict() for part in stateful]})
            with torch.no_grad():
                # The same examples and noise each time, so that figures can be compared along the run.
                figures = exam.assess(torch.Generator().manual_seed(0), run.picture(progress.step))
            bar.write(run.log({**vars(progress), "loss": smooth_loss, **figures}))
    bar.close()

    if accelerator.is_main_process:
        pipeline.cast_networks(torch.bfloat16)
        run.save_pipeline(pipeline, run.final, {**vars(progress), "processes": accelerator.num_processes})
        print(f"Saved {run.final}")
    # The wrapped network must go before the process group. As its last owner, it would wait for gloo's threads
    # with the GIL held, which they need to free the last broadcast.
    student.network = network
    accelerator.free_memory()
    accelerator.end_training()


def _check(recipe: Recipe) -> None:
    budgets = [budget for budget in (recipe.minutes, recipe.steps) if budget is not None]
    if not budgets or min(budgets) <= 0:
        raise InputError("give a budget above zero: --minutes or --steps")
    if recipe.batch_size < 1 or recipe.batch_size % GROUP_SIZE:
        raise InputError(f"--batch-size must be a multiple of {GROUP_SIZE}")
    if recipe.architecture.num_vertices % (recipe.architecture.num_patches or 1):
        raise InputError("the number of coarse vertices must be a multiple of the number of patches")


def _make_optimizers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    named = dict(network.named_parameters())
    optimizers: list[torch.optim.Optimizer] = []
    if recipe.muon:
        # A patch's coordinates are strongly correlated, which slows AdamW and not Muon.
        projections = [named.pop(name) for name in list(named) if name.endswith(("input", "output"))]
        matrices = [name for name, each in named.items() if name.endswith("weight") and min(each.shape) >= 16]
        blocks = [named.pop(name) for name in matrices if "embedding" not in name]
        groups = [{"params": blocks, "share": 1.0}, {"params": projections, "share": 0.5}]
        groups = [group for group in groups if group["params"]]
        optimizers.append(
            torch.optim.Muon(groups, weight_decay=recipe.weight_decay, momentum=0.92, adjust_lr_fn="match_rms_adamw")
        )
    rest = [{"params": list(named.values()), "share": 0.5 if recipe.muon else 1.0}]
    return [
        *optimizers,
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=recipe.weight_decay, fused=True),
    ]


def _apply_gradients(optimizers: list[torch.optim.Optimizer], rate: float) -> None:
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = rate * group["share"]
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def _update_average(average: nn.Module, network: nn.Module, decay: float) -> None:
    for kept, current in zip(average.parameters(), network.parameters(), strict=True):
        kept.lerp_(current, 1 - decay)
