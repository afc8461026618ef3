import diffusers
import pytest
import torch

from diffsurf.models.schedule import scheduler_config
from diffsurf.models.transformer import Denoised
from diffsurf.pipelines import stepping
from tests.support import seeded


@pytest.mark.parametrize(
    ("name", "options", "is_linear"),
    [
        ("DPMSolverMultistepScheduler", {}, True),
        ("DDIMScheduler", {}, True),
        ("HeunDiscreteScheduler", {}, True),
        ("UniPCMultistepScheduler", {}, True),
        ("DDIMScheduler", {"clip_sample": True}, False),
        ("EulerAncestralDiscreteScheduler", {}, False),
        ("DPMSolverMultistepScheduler", {"algorithm_type": "sde-dpmsolver++"}, False),
    ],
)
def test_a_plan_gives_what_the_scheduler_gives(name, options, is_linear):
    scheduler = getattr(diffusers, name).from_config(scheduler_config((0.01, 0.3, 20.0)) | options)
    noise = torch.randn(5, 7, generator=seeded())

    def denoiser(noisy, sigma):
        return Denoised(2 * torch.tanh(2 * noisy / (0.1 + sigma**2)), noisy)

    planned, stepped = (
        run(denoiser, scheduler, noise, 6, seeded(1)) for run in (stepping.run_scheduler, stepping._step_through)
    )
    torch.testing.assert_close(planned, stepped, atol=1e-3, rtol=0)
    assert (stepping.plan_of(scheduler, 6).mixes is not None) == is_linear
