"""Which parts compute in which precision."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

_LARGE = 500_000


class ExactBuffers(nn.Module):
    """Buffers that follow a model between devices but not between precisions.

    In bfloat16 a position is good to several millimetres, which geometry cannot afford. Large buffers are saved in
    float16, which is eight times finer.
    """

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return super()._apply(lambda tensor: tensor.to(fn(tensor).device), recurse)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        for name, buffer in self.named_buffers(recurse=False):
            destination[prefix + name] = (
                buffer.half() if buffer.is_floating_point() and buffer.numel() > _LARGE else buffer
            )


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
