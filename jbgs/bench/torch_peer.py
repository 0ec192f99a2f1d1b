"""AE-NE and the TV prox stated plainly in PyTorch."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from jbgs.aene.architecture import Architecture

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = True


class Autoencoder(nn.Module):
    def __init__(self, layers: Architecture) -> None:
        super().__init__()
        self.convolutions, self.norms = nn.ModuleList(), nn.ModuleList()
        channels = 3, *layers.encoder, *layers.decoder
        for i, grid in enumerate([*layers.grids, *layers.grids[::-1]]):
            shape = {name: tuple(getattr(axis, name) for axis in grid) for name in ("stride", "padding")}
            sizes = channels[i] + 2, channels[i + 1], (grid[0].kernel, grid[1].kernel)
            if i < len(layers.grids):
                self.convolutions.append(nn.Conv2d(*sizes, bias=False, **shape))  # type: ignore[arg-type]
            else:
                shape["output_padding"] = tuple((a.size + 2 * a.padding - a.kernel) % a.stride for a in grid)
                self.convolutions.append(nn.ConvTranspose2d(*sizes, bias=False, **shape))  # type: ignore[arg-type]
        self.norms.extend(nn.GroupNorm(n // 16, n) for n in channels[1:-1])

    def forward(self, x: Tensor) -> Tensor:
        for i, convolution in enumerate(self.convolutions):
            axes = [
                torch.linspace(-0.5, 0.5, n, device=x.device) if n > 1 else x.new_ones(1).float() for n in x.shape[2:]
            ]
            where = torch.stack(torch.meshgrid(*axes, indexing="ij")).to(x.dtype).expand(len(x), -1, -1, -1)
            x = convolution(torch.cat([x, where], dim=1))
            x = functional.celu(self.norms[i](x)) if i < len(self.norms) else x.float().sigmoid()
        return x


def _loss(output: Tensor, frames: Tensor) -> Tensor:
    error = functional.smooth_l1_loss(output[:, :3], frames / 255, reduction="none", beta=3 / 255).sum(1, keepdim=True)
    radius = frames.shape[3] // 75
    mask = functional.avg_pool2d(torch.tanh(error.detach() / 0.25), 2 * radius + 1, 1, radius, count_include_pad=False)
    noise = functional.smooth_l1_loss(output[:, 3:], error.detach() / 3, reduction="none", beta=3 / 255)
    return (torch.exp(-6 * mask) * (error + noise)).mean()


def train_step(layers: Architecture, frames: np.ndarray, tuned: bool) -> Callable[[], float]:
    """Tuned: channels last, fused Adam, bfloat16 where the hardware has it, and on a GPU `torch.compile`."""
    layout = torch.channels_last if tuned else torch.contiguous_format
    network = Autoencoder(layers).to(DEVICE, memory_format=layout)  # type: ignore[call-overload]
    batch = torch.tensor(frames, device=DEVICE).permute(0, 3, 1, 2).float().contiguous(memory_format=layout)
    optimizer = torch.optim.Adam(network.parameters(), 5e-4, fused=tuned or None)
    mixed = tuned and (DEVICE == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported())

    def objective() -> Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=mixed):
            output = network(batch)
        return _loss(output, batch)

    forward = torch.compile(objective) if tuned and DEVICE == "cuda" else objective

    def step() -> float:
        optimizer.zero_grad()
        loss = forward()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def inference(layers: Architecture, frames: np.ndarray) -> Callable[[], list[np.ndarray]]:
    """The network and the threshold on the device, then OpenCV's morphology."""
    network, pixels = Autoencoder(layers).to(DEVICE), torch.tensor(frames, device=DEVICE)

    @torch.no_grad()
    def masks() -> list[np.ndarray]:
        batch = pixels.permute(0, 3, 1, 2).float().contiguous()
        output = network(batch) * 255
        error = (output[:, :3] - batch).abs().mean(1).floor()
        limit = 32 / 255 * output[:, :3].mean((1, 2, 3))[:, None, None] + 7 * output[:, 3].floor()
        closed = (cv2.morphologyEx(x, cv2.MORPH_CLOSE, np.ones((5, 5))) for x in (error > limit).byte().cpu().numpy())
        return [cv2.morphologyEx(x, cv2.MORPH_OPEN, np.ones((7, 7))) for x in closed]

    return masks


def tv_prox(images: np.ndarray, weight: float, iterations: int) -> Callable[[], float]:
    """The iteration of `jbgs.tv_prox`."""
    target = torch.tensor(images, device=DEVICE)

    def primal(dual: Tensor) -> Tensor:
        return target + dual.sum(0) - dual[0].roll(1, -2) - dual[1].roll(1, -1)

    def solve() -> float:
        dual = ahead = target.new_zeros((2, *target.shape))
        t = 1.0
        for _ in range(iterations):
            x = primal(ahead)
            slopes = functional.pad(x.diff(dim=-2), (0, 0, 0, 1)), functional.pad(x.diff(dim=-1), (0, 1))
            new = ahead + torch.stack(slopes) / 8
            new = new * (weight / torch.hypot(new[0], new[1]).clamp(min=weight))
            next_t = (1 + (1 + 4 * t * t) ** 0.5) / 2
            ahead, dual, t = new + (t - 1) / next_t * (new - dual), new, next_t
        return primal(dual).sum().item()

    return solve
