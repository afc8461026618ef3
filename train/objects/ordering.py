"""One order for the points of all shapes, so that a point's index says roughly where it lies and how it faces."""

from concurrent.futures import ThreadPoolExecutor

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from diffsurf.geometry.partition import patch_order
from diffsurf.models.detailer import PATCH_SIZE

_NORMAL_WEIGHT = 0.3
_EXAMPLES = 16  # shapes that a template is the mean of
_KIN = 500  # shapes that foretell one another
_RIDGE = 0.3


def put_in_order(shapes: Tensor, labels: Tensor) -> Tensor:
    """The (S, N) order of each shape's (S, N, 6) points: in patches of neighbours, and as like its class's as can be.

    Points are assigned to their class's template, and then to the mix of the other shapes that is most like theirs.
    The templates all descend from one, so that classes line up too.
    """
    features = _features(shapes)
    common = _settle(_cube(shapes.shape[1]), features)
    orders = torch.empty(shapes.shape[:2], dtype=torch.long)
    for label in labels.unique():
        members = (labels == label).nonzero()[:, 0]
        template = _settle(common, features[members])
        for kin in members.tensor_split(-(-len(members) // _KIN)):
            orders[kin] = _match_all(template.expand(len(kin), -1, -1), features[kin])
            for _ in range(2 if len(kin) > 1 else 0):
                foretold = _from_the_others(features[kin].take_along_dim(orders[kin, :, None], 1))
                orders[kin] = _match_all(foretold, features[kin])
    some = slice(None, None, -(-len(shapes) // _KIN))
    tracks = features[some].take_along_dim(orders[some, :, None], 1).transpose(0, 1).flatten(1)
    return orders[:, patch_order(tracks, shapes.shape[1] // PATCH_SIZE)]


def order_like(known: Tensor, known_labels: Tensor, shapes: Tensor, labels: Tensor) -> Tensor:
    """The order of new shapes' points that suits a set which is in order already."""
    features = _features(known)
    kin = {label: features[known_labels == label] for label in labels.unique().tolist()}
    templates = {label: (each if len(each) else features).mean(0) for label, each in kin.items()}
    return _match_all(torch.stack([templates[label] for label in labels.tolist()]), _features(shapes))


def _features(shapes: Tensor) -> Tensor:
    low, high = shapes[..., :3].aminmax(dim=1, keepdim=True)
    return torch.cat([(shapes[..., :3] - low) / (high - low), _NORMAL_WEIGHT * shapes[..., 3:]], dim=-1)


def _from_the_others(shapes: Tensor) -> Tensor:
    """Each shape as ridge regression on all the others gives it."""
    rows = (shapes - shapes.mean(0)).flatten(1)
    products = rows @ rows.T
    inverse = torch.linalg.inv(products + (_RIDGE * products.diag().mean() + 1e-3) * torch.eye(len(rows)))
    return shapes - (inverse @ rows / inverse.diag()[:, None]).view_as(shapes)


def _cube(count: int) -> Tensor:
    """Points throughout a cube, facing all ways."""
    generator = torch.Generator().manual_seed(0)
    normals = torch.nn.functional.normalize(torch.randn(count, 3, generator=generator), dim=1)
    return torch.cat([torch.rand(count, 3, generator=generator), _NORMAL_WEIGHT * normals], dim=1)


def _settle(template: Tensor, shapes: Tensor) -> Tensor:
    shapes = shapes[:: -(-len(shapes) // _EXAMPLES)]
    for _ in range(2):
        template = shapes.take_along_dim(_match_all(template.expand_as(shapes), shapes)[..., None], 1).mean(0)
    return template


def _match_all(templates: Tensor, shapes: Tensor) -> Tensor:
    def match(template: Tensor, shape: Tensor) -> Tensor:
        return torch.from_numpy(linear_sum_assignment(torch.cdist(template, shape).square().numpy())[1])

    with ThreadPoolExecutor() as pool:
        return torch.stack(list(pool.map(match, templates, shapes)))
