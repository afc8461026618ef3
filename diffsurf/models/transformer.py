"""The denoiser. Shapes: B samples, N coarse vertices, J joints, C condition values, G groups of noise levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from diffusers.utils import BaseOutput
from torch import Tensor

from diffsurf.geometry.frames import Frame, most_likely_frame
from diffsurf.models import schedule
from diffsurf.models.conditions import ABSENT, Attributes, ConditionLayout, Conditions
from diffsurf.models.gaussian import Gains, SurfaceGaussian, whitener_of
from diffsurf.models.network import DenoisingNetwork, Modality


@dataclass
class DiffSurfTransformerOutput(BaseOutput):
    """Predicted velocities: `sample` (B, N, channels) for the vertices and `joints` (B, J, 3)."""

    sample: Tensor
    joints: Tensor


class Levels(NamedTuple):
    """The work that depends on noise levels alone, done once for all samples that share them."""

    sigma: Tensor  # (G, 1, 1)
    condition_sigmas: Tensor  # (G, 1, C)
    summary: Tensor  # (G, 2): the vertices' level and the joints' lowest
    gains: Gains | None


class Denoised(NamedTuple):
    """The expected clean values, centred and in the model's unit."""

    vertices: Tensor  # (B, N, channels)
    conditions: Tensor  # (B, C)


class DiffSurfTransformer(ModelMixin, ConfigMixin):
    """A UniDiffuser transformer over a surface's vertices and joints, each with its own noise level.

    The defaults are the paper's network. `forward` speaks diffusers' language of timesteps and velocities.
    Pipelines and training call `prepare` and `denoise`, which it wraps.

    Args:
        num_vertices: coarse vertices, stored patch by patch.
        channels: 3 for positions, 6 with normals.
        joint_names, joint_parents: the skeleton, which may be empty. The root's parent is -1.
        has_up, body_size: whether the up direction is modelled, and the length of the body code.
            Both need `gaussian_first`.
        class_names: labels that samples can be conditioned on.
        num_patches, num_joint_tokens: how many tokens hold the vertices and the joints. None gives each its own.
        gaussian_first: let the Gaussian denoise, and the network correct it.
        rank: dimensions of the Gaussian. It places given joints even without `gaussian_first`.
        latent_token: show the network the Gaussian's coefficients as one token, in place of patches.
        timestep_tokens: pass noise levels as two tokens instead of adding them to every token.
        noise_knots: sigma at evenly spaced timesteps. None is the sigmoid schedule.
        unit: the model's unit of length in metres, so that one set of levels suits a hand and a horse.
    """

    _keep_in_fp32_modules = ["gaussian"]  # noqa: RUF012

    @register_to_config
    def __init__(
        self,
        num_vertices: int = 432,
        channels: int = 3,
        joint_names: Sequence[str] = (),
        joint_parents: Sequence[int] = (),
        has_up: bool = False,
        body_size: int = 0,
        class_names: Sequence[str] = (),
        width: int = 256,
        num_layers: int = 7,
        num_heads: int = 4,
        mlp_width: int = 688,
        num_patches: int | None = None,
        num_joint_tokens: int | None = None,
        gaussian_first: bool = False,
        rank: int = 64,
        latent_token: bool = False,
        timestep_tokens: bool = True,
        noise_knots: Sequence[float] | None = None,
        unit: float = 1.0,
    ) -> None:
        super().__init__()
        self.layout = layout = ConditionLayout(len(joint_names), has_up, body_size)
        if (layout.extra_size or latent_token) and not gaussian_first:
            raise ValueError("has_up, body_size and latent_token need gaussian_first")
        self.gaussian = SurfaceGaussian(num_vertices * channels, rank, layout.size, layout.extra_size)
        self.vertex_shape = (num_vertices, channels)
        self.bone_starts = [joint if parent < 0 else parent for joint, parent in enumerate(joint_parents)]
        self.bones = [(parent, joint) for joint, parent in enumerate(joint_parents) if parent >= 0]

        patches, joint_tokens = num_patches or num_vertices, num_joint_tokens or layout.num_joints
        modalities = [
            Modality(num_vertices, patches, channels * (2 if gaussian_first else 1), channels),
            Modality(layout.num_joints, joint_tokens, *((11, 0) if gaussian_first else (3, 3))),
            Modality(layout.extra_size, 1, 3, 1),
        ]
        if latent_token:
            modalities[0] = Modality(1, 1, 2 * rank, rank)
        self.network = DenoisingNetwork(
            [modality for modality in modalities if modality.items],
            width=width,
            num_layers=num_layers,
            num_heads=num_heads,
            mlp_width=mlp_width,
            timestep_tokens=timestep_tokens,
            num_classes=len(class_names),
        )

    def forward(
        self,
        sample: Tensor,
        timestep: Tensor | float,
        joints: Tensor | None = None,
        joint_timestep: Tensor | float = 0,
        class_labels: Tensor | None = None,
    ) -> DiffSurfTransformerOutput:
        """Predict velocities for (B, N, channels) vertices and (B, J, 3) joints, both scheduler samples.

        A timestep is a number or (B,). `joint_timestep` may also be (B, J).
        """
        batch, count = len(sample), self.layout.num_joints
        table = schedule.noise_levels(self.config.noise_knots).float().to(sample.device)
        sigma = schedule.sigma_at(table, torch.as_tensor(timestep)).expand(batch)
        if joints is None:
            joints, joint_sigmas = sample.new_zeros(batch, count, 3), table.new_full((batch, count), ABSENT)
        else:
            joint_sigmas = schedule.sigma_at(table, torch.as_tensor(joint_timestep))
            joint_sigmas = (joint_sigmas if joint_sigmas.ndim == 2 else joint_sigmas.view(-1, 1)).expand(batch, count)
        vertex_level, joint_level = sigma[:, None, None], joint_sigmas[..., None]
        noisy = schedule.to_noisy(sample.float(), vertex_level)
        noisy_joints = schedule.to_noisy(joints.float(), joint_level)
        values = torch.nn.functional.pad(noisy_joints.flatten(1), (0, self.layout.extra_size))
        clean = self.denoise(noisy, values, self.prepare(sigma, self.layout.join_sigmas(joint_sigmas)), class_labels)
        return DiffSurfTransformerOutput(
            sample=schedule.to_velocity(noisy, clean.vertices, vertex_level),
            joints=schedule.to_velocity(noisy_joints, self.layout.split(clean.conditions).joints, joint_level),
        )

    def prepare(self, sigma: Tensor, condition_sigmas: Tensor) -> Levels:
        """Get ready to denoise vertices at levels (G,) with conditions at levels (G, S)."""
        each_value = self.layout.sigma_of_each_value(condition_sigmas)
        joint_sigma = each_value.amin(1) if self.layout.size else sigma
        return Levels(
            sigma.view(-1, 1, 1),
            each_value.unsqueeze(1),
            torch.stack([sigma, joint_sigma], dim=1),
            self.gaussian.gains(sigma, each_value) if self.config.gaussian_first else None,
        )

    def denoise(self, noisy: Tensor, values: Tensor, levels: Levels, class_labels: Tensor | None = None) -> Denoised:
        """Estimate the clean surface from noisy vertices (B, N, channels) and conditions (B, C).

        With `gaussian_first`, vertices may come as (B, rank) coefficients of its basis, and then return as such.
        """
        gaussian, groups = self.gaussian, (len(levels.sigma), len(noisy) // len(levels.sigma))
        rows, values = noisy.flatten(1).unflatten(0, groups), values.unflatten(0, groups)
        if levels.gains is None:
            vertices, conditions = self._predict_velocities(rows, values, levels, class_labels)
        else:
            seen = rows if noisy.ndim == 2 else rows @ gaussian.basis
            mean = gaussian.posterior_mean(seen, values, levels.gains)
            described = self._describe_conditions(mean, values, levels)
            change = self._correct_gaussian(mean, described, levels, class_labels) * levels.gains.variance.sqrt()
            latents = gaussian.correct(mean, change, levels.gains)
            vertices = latents[..., : gaussian.rank] * gaussian.stds if noisy.ndim == 2 else gaussian.decode(latents)
            conditions = latents @ gaussian.loadings.T
        return Denoised(vertices.reshape_as(noisy), conditions.flatten(0, 1))

    def _correct_gaussian(
        self, mean: Tensor, conditions: list[Tensor], levels: Levels, labels: Tensor | None
    ) -> Tensor:
        """What the network would add to z, at unit scale."""
        outputs = self.network([self._describe_vertices(mean), *conditions], levels.summary, labels)
        changes = [output.flatten(1) for output in outputs]
        if not self.config.latent_token:
            changes[0] = changes[0] @ self.gaussian.basis
        return torch.cat(changes, dim=1).view_as(mean)

    def _predict_velocities(
        self, noisy: Tensor, values: Tensor, levels: Levels, class_labels: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The paper's way: the network sees scheduler samples and predicts their velocities."""
        features = [schedule.to_sample(noisy, levels.sigma).flatten(0, 1).unflatten(1, self.vertex_shape)]
        if self.layout.size:
            features.append(self.layout.split(schedule.to_sample(values, levels.condition_sigmas).flatten(0, 1)).joints)
        velocity, *joint_velocity = self.network(features, levels.summary, class_labels)
        if joint_velocity:
            values = schedule.to_clean(values, joint_velocity[0].reshape_as(values), levels.condition_sigmas)
        return schedule.to_clean(noisy, velocity.reshape_as(noisy), levels.sigma), values

    def _describe_vertices(self, mean: Tensor) -> Tensor:
        """The Gaussian's answer as features of about unit scale."""
        gaussian = self.gaussian
        latents = mean.flatten(0, 1)[:, None, : gaussian.rank]
        if self.config.latent_token:
            return torch.cat([latents, latents * gaussian.stds], dim=-1)
        # Positions show the pose. The whitened copy shows small details as plainly as large ones.
        both = latents * torch.stack([8 * gaussian.stds, torch.full_like(gaussian.stds, 2)])
        return (both @ gaussian.basis.T).unflatten(2, self.vertex_shape).transpose(1, 2).flatten(2)

    def _describe_conditions(self, mean: Tensor, values: Tensor, levels: Levels) -> list[Tensor]:
        gaussian, layout, features = self.gaussian, self.layout, []
        sigmas = levels.condition_sigmas.expand_as(values).flatten(0, 1)
        expected = (mean @ gaussian.loadings.T).flatten(0, 1)
        miss = (values.flatten(0, 1) - expected) * (sigmas < ABSENT) * (sigmas.square() + 1e-3).rsqrt()
        doubt = sigmas.clamp(max=10).log() / 3
        if layout.num_joints:
            offsets, joint_miss, joint_doubt = (layout.split(each).joints for each in (expected, miss, doubt))
            joints = layout.split(expected + gaussian.condition_mean).joints
            # A few millimetres of stretch would be lost in 16-bit positions, so bones are measured here.
            bones = joints - joints[:, self.bone_starts]
            lengths = bones.norm(dim=-1, keepdim=True) + 1e-2
            parts = [8 * offsets, joint_miss, joint_doubt[..., :1], bones / lengths]
            features.append(torch.cat([*parts, 6 * (lengths / self._typical_bone_lengths()).log()], dim=-1))
        if layout.extra_size:
            features.append(torch.stack([expected, miss, doubt], dim=-1)[:, -layout.extra_size :])
        return features

    def _typical_bone_lengths(self) -> Tensor:
        """Root-mean-square lengths (J, 1) under the Gaussian."""
        gaussian = self.gaussian
        terms = torch.cat([gaussian.condition_mean[:, None], gaussian.loadings], dim=1)
        terms = terms[: 3 * self.layout.num_joints].view(self.layout.num_joints, -1)
        return (terms - terms[self.bone_starts]).norm(dim=1, keepdim=True) + 1e-2

    def encode_vertices(self, vertices: Tensor) -> Tensor:
        """From (B, N, channels) in metres, in the model's frame, to what the denoiser works on."""
        return vertices / self.config.unit - self.gaussian.vertex_mean.view(self.vertex_shape)

    def decode_vertices(self, encoded: Tensor) -> Tensor:
        return (encoded + self.gaussian.vertex_mean.view(self.vertex_shape)) * self.config.unit

    def encode_attributes(self, attributes: Attributes) -> Tensor:
        scaled = attributes._replace(joints=attributes.joints / self.config.unit)
        return scaled.flatten() - self.gaussian.condition_mean

    def decode_attributes(self, values: Tensor) -> Attributes:
        attributes = self.layout.split(values + self.gaussian.condition_mean)
        return attributes._replace(joints=attributes.joints * self.config.unit)

    def place(self, given: Attributes, sigmas: Tensor, *, search: bool = True) -> tuple[Conditions, Frame]:
        """Bring attributes from any frame into the one where they are most likely, and return the move too.

        Training places its conditions in the same way, so the network also learns how far off this frame is.
        """
        layout, unit = self.layout, self.config.unit
        each_value = layout.sigma_of_each_value(sigmas)
        vectors = torch.cat([given.joints / unit, given.up], dim=1)
        mean = self.gaussian.condition_mean - torch.nn.functional.pad(given.body, (3 * layout.num_vectors, 0))
        is_point = torch.arange(layout.num_vectors, device=mean.device) < layout.num_joints
        rotation, shift = most_likely_frame(
            vectors, is_point, mean, whitener_of(self.gaussian.loadings, each_value), search=search
        )
        frame = Frame(rotation, shift * unit)
        values = self.encode_attributes(given.moved(frame))
        present = (each_value < ABSENT).repeat_interleave(len(values) // len(sigmas), dim=0)
        return Conditions(values * present, sigmas), frame
