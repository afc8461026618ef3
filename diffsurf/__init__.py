"""Generate and reconstruct posed 3D surfaces with a diffusion transformer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that `diffsurf --help` does not wait for PyTorch.
_MODULES = {
    "DiffSurfAnimatePipeline": "pipelines.animate",
    "DiffSurfFitPipeline": "pipelines.fit",
    "DiffSurfDetailer": "models.detailer",
    "DiffSurfFreeDenoiser": "models.free",
    "DiffSurfImagePipeline": "pipelines.image",
    "DiffSurfLandmarkPipeline": "pipelines.landmarks",
    "DiffSurfLifter": "models.lifter",
    "DiffSurfMorphPipeline": "pipelines.morph",
    "LossWeights": "pipelines.refinement",
    "DiffSurfObjects": "pipelines.objects",
    "DiffSurfOutput": "pipelines.output",
    "DiffSurfPipeline": "pipelines.unconditional",
    "DiffSurfPointUpsampler": "models.point_upsampler",
    "DiffSurfPosePipeline": "pipelines.pose",
    "DiffSurfRig": "models.rig",
    "DiffSurfTransformer": "models.transformer",
    "DiffSurfUpsampler": "models.upsampler",
    "InputError": "errors",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from diffsurf.errors import InputError as InputError
    from diffsurf.models.detailer import DiffSurfDetailer as DiffSurfDetailer
    from diffsurf.models.free import DiffSurfFreeDenoiser as DiffSurfFreeDenoiser
    from diffsurf.models.lifter import DiffSurfLifter as DiffSurfLifter
    from diffsurf.models.point_upsampler import DiffSurfPointUpsampler as DiffSurfPointUpsampler
    from diffsurf.models.rig import DiffSurfRig as DiffSurfRig
    from diffsurf.models.transformer import DiffSurfTransformer as DiffSurfTransformer
    from diffsurf.models.upsampler import DiffSurfUpsampler as DiffSurfUpsampler
    from diffsurf.pipelines.animate import DiffSurfAnimatePipeline as DiffSurfAnimatePipeline
    from diffsurf.pipelines.fit import DiffSurfFitPipeline as DiffSurfFitPipeline
    from diffsurf.pipelines.image import DiffSurfImagePipeline as DiffSurfImagePipeline
    from diffsurf.pipelines.landmarks import DiffSurfLandmarkPipeline as DiffSurfLandmarkPipeline
    from diffsurf.pipelines.morph import DiffSurfMorphPipeline as DiffSurfMorphPipeline
    from diffsurf.pipelines.objects import DiffSurfObjects as DiffSurfObjects
    from diffsurf.pipelines.output import DiffSurfOutput as DiffSurfOutput
    from diffsurf.pipelines.pose import DiffSurfPosePipeline as DiffSurfPosePipeline
    from diffsurf.pipelines.refinement import LossWeights as LossWeights
    from diffsurf.pipelines.unconditional import DiffSurfPipeline as DiffSurfPipeline


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
