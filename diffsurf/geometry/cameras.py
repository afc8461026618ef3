"""Cameras as (B, 3, 4) matrices from metres to pixels, with x to the right and y down.

A last row of (0, 0, 0, 1) is weak perspective. A camera's own frame has X right and Y up, and looks down -Z.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from diffsurf.geometry.rotations import frame_from, rotate


def pinhole(intrinsics: Tensor) -> Tensor:
    """From (B, 3, 3) intrinsics as OpenCV writes them, for points in the camera's own frame."""
    return pad(intrinsics * intrinsics.new_tensor([1, -1, -1]), (0, 1))


def project(cameras: Tensor, points: Tensor) -> Tensor:
    """(B, P, 3) to (B, P, 2)."""
    image = pad(points, (0, 1), value=1.0) @ cameras.mT
    return image[..., :2] / image[..., 2:]


def is_perspective(cameras: Tensor) -> Tensor:
    return cameras[:, 2, :3].any(dim=1)


def sight_planes(cameras: Tensor, pixels: Tensor) -> Tensor:
    """For each of (B, P, 2) pixels, two planes that meet in its line of sight: (B, P, 2, 4), unit normal first."""
    planes = cameras[:, None, :2] - pixels[..., None] * cameras[:, None, 2:]
    return planes / planes[..., :3].norm(dim=-1, keepdim=True)


def look_at(cameras: Tensor, pixels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Turn each camera toward the weighted middle of its pixels.

    Returns its axes (B, 3, 3), as columns, and the pixels (B, P, 2) on its plane at unit distance, Y up. Under
    weak perspective they are in metres instead.
    """
    middle = (pixels * weights[..., None]).sum(1, keepdim=True) / weights.sum(1)[:, None, None]
    right, down = sight_planes(cameras, middle)[:, 0, :, :3].unbind(1)
    axes = frame_from(right, -down)
    planes = sight_planes(cameras, pixels)
    normals = planes[..., :3] @ axes[:, None]
    # A perspective camera's planes hold its centre, so only their directions matter.
    offsets = torch.where(is_perspective(cameras)[:, None, None], normals[..., 2], -planes[..., 3])
    return axes, torch.linalg.solve(normals[..., :2], offsets)


def fit_weak_perspective(points: Tensor, pixels: Tensor, weights: Tensor) -> Tensor:
    """The cameras that best take (..., P, 3) points to (..., P, 2) pixels."""
    weights = (weights / weights.sum(-1, keepdim=True)).unsqueeze(-1)
    centre, middle = (points * weights).sum(-2, keepdim=True), (pixels * weights).sum(-2, keepdim=True)
    points, pixels = points - centre, pixels - middle
    scatter = (points * weights).mT @ points
    ridge = 1e-5 * scatter.diagonal(dim1=-2, dim2=-1).sum(-1)[..., None, None] * torch.eye(3).to(scatter)
    rows = torch.linalg.solve(scatter + ridge, (points * weights).mT @ pixels).mT
    for _ in range(12):
        left, _, right = torch.linalg.svd(rows, full_matrices=False)
        axes = left @ right
        flat = points @ axes.mT
        scale = ((flat * pixels * weights).sum((-2, -1)) / (flat.square() * weights).sum((-2, -1)))[..., None, None]
        # Giving each pixel its present depth turns the next round into a plain 3D alignment.
        towards = normalize(torch.linalg.cross(*axes.unbind(-2)), dim=-1)
        lifted = torch.cat([pixels, scale * rotate(points, towards).unsqueeze(-1)], dim=-1)
        left, _, right = torch.linalg.svd((lifted * weights).mT @ points)
        rows = (left @ right)[..., :2, :]
    matrix = torch.cat([scale * axes, (middle - scale * centre @ axes.mT).mT], dim=-1)
    return torch.cat([matrix, matrix.new_tensor([0, 0, 0, 1]).expand_as(matrix[..., :1, :])], dim=-2)
