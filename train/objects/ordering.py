"""One order for the points of all shapes, so that a point's index says roughly where it lies and how it faces."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

_NORMAL_WEIGHT = 0.3
_EXAMPLES = 16  # shapes that a template is the mean of


def put_in_order(shapes: Tensor, labels: Tensor) -> Tensor:
    """The (S, N) order of each shape's (S, N, 6) points: the optimal assignment to its class's template.

    Those all descend from one template, so that classes line up too.
    """
    low, high = shapes[..., :3].aminmax(dim=1, keepdim=True)
    features = torch.cat([(shapes[..., :3] - low) / (high - low), _NORMAL_WEIGHT * shapes[..., 3:]], dim=-1)
    common = _settle(_cube(shapes.shape[1]), features)
    templates = {label: _settle(common, features[labels == label]) for label in labels.unique().tolist()}
    return torch.stack([_match(templates[label], each) for label, each in zip(labels.tolist(), features, strict=True)])


def _cube(count: int) -> Tensor:
    """Points throughout a cube, facing all ways."""
    generator = torch.Generator().manual_seed(0)
    normals = torch.nn.functional.normalize(torch.randn(count, 3, generator=generator), dim=1)
    return torch.cat([torch.rand(count, 3, generator=generator), _NORMAL_WEIGHT * normals], dim=1)


def _settle(template: Tensor, shapes: Tensor) -> Tensor:
    shapes = shapes[:: -(-len(shapes) // _EXAMPLES)]
    for _ in range(2):
        template = torch.stack([shape[_match(template, shape)] for shape in shapes]).mean(0)
    return template


def _match(template: Tensor, shape: Tensor) -> Tensor:
    return torch.from_numpy(linear_sum_assignment(torch.cdist(template, shape).square().numpy())[1])
