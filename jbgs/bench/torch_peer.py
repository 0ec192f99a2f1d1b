"""AE-NE and the TV prox stated plainly in PyTorch."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from jbgs.aene.architecture import Architecture
from jbgs.aene.network import Precision
from jbgs.bench.isolation import UnmeasuredError

torch.backends.cudnn.benchmark = True


def _device(backend: str, precision: Precision = "auto") -> str:
    """PyTorch's name for the kind of device that JAX uses. On any other, it would be no peer."""
    if backend != "cpu" and not (backend == "gpu" and torch.cuda.is_available()):
        raise UnmeasuredError("cannot use this device")
    # By default cuDNN rounds the factors of a float32 convolution to TF32, which jbgs in float32 does not.
    torch.backends.cudnn.allow_tf32 = precision != "float32"
    return "cpu" if backend == "cpu" else "cuda"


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


def train_steps(
    backend: str, layers: Architecture, frames: np.ndarray, steps: int, precision: Precision, tuned: bool
) -> Callable[[], float]:
    """Like jbgs, it waits for the device only after the last step.

    Tuned is channels last with fused Adam, and on a GPU `torch.compile`. Unless a precision is stated, it uses
    bfloat16 where the hardware has it.
    """
    device, layout = _device(backend, precision), torch.channels_last if tuned else torch.contiguous_format
    network = Autoencoder(layers).to(device, memory_format=layout)  # type: ignore[call-overload]
    batch = torch.tensor(frames, device=device).permute(0, 3, 1, 2).float().contiguous(memory_format=layout)
    optimizer = torch.optim.Adam(network.parameters(), 5e-4, fused=tuned or None)
    has_bfloat16 = device == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    mixed = tuned and (precision == "bfloat16" or (precision == "auto" and has_bfloat16))

    def objective() -> Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=mixed):
            output = network(batch)
        return _loss(output, batch)

    forward = torch.compile(objective) if tuned and device == "cuda" else objective

    def run() -> float:
        for _ in range(steps):
            optimizer.zero_grad()
            loss = forward()
            loss.backward()
            optimizer.step()
        return loss.item()

    return run


def _clean_up_by_opencv(masks: Tensor) -> np.ndarray:
    closed = (cv2.morphologyEx(x, cv2.MORPH_CLOSE, np.ones((5, 5))) for x in masks.byte().numpy())
    return np.stack([cv2.morphologyEx(x, cv2.MORPH_OPEN, np.ones((7, 7))) for x in closed])


def _clean_up_by_pooling(masks: Tensor) -> np.ndarray:
    """The same on the masks' device: dilate by 5, erode by 5 and by 7, and dilate by 7."""
    x = masks[:, None].half()
    for sign, side in ((1, 5), (-1, 11), (1, 7)):
        for window, margin in (((side, 1), (side // 2, 0)), ((1, side), (0, side // 2))):
            x = sign * functional.max_pool2d(sign * x, window, 1, margin)
    return x[:, 0].byte().cpu().numpy()


def inference(backend: str, layers: Architecture, frames: np.ndarray, precision: Precision) -> Callable[[], np.ndarray]:
    """From frames on the host to masks on the host, with the quicker clean-up for the device."""
    device = _device(backend, precision)
    network, clean_up = Autoencoder(layers).to(device), _clean_up_by_opencv if device == "cpu" else _clean_up_by_pooling

    @torch.no_grad()
    def masks() -> np.ndarray:
        batch = torch.from_numpy(frames).to(device).permute(0, 3, 1, 2).float().contiguous()
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
            output = network(batch) * 255
        error = (output[:, :3] - batch).abs().mean(1).floor()
        limit = 32 / 255 * output[:, :3].mean((1, 2, 3))[:, None, None] + 7 * output[:, 3].floor()
        return clean_up(error > limit)

    return masks


def tv_prox(backend: str, images: np.ndarray, weight: float, iterations: int) -> Callable[[], np.ndarray]:
    """The iteration of `jbgs.tv_prox`, from host to host."""
    device = _device(backend)

    def primal(target: Tensor, dual: Tensor) -> Tensor:
        return target + dual.sum(0) - dual[0].roll(1, -2) - dual[1].roll(1, -1)

    def solve() -> np.ndarray:
        target = torch.from_numpy(images).to(device)
        dual = ahead = target.new_zeros((2, *target.shape))
        t = 1.0
        for _ in range(iterations):
            x = primal(target, ahead)
            slopes = functional.pad(x.diff(dim=-2), (0, 0, 0, 1)), functional.pad(x.diff(dim=-1), (0, 1))
            new = ahead + torch.stack(slopes) / 8
            new = new * (weight / torch.hypot(new[0], new[1]).clamp(min=weight))
            next_t = (1 + (1 + 4 * t * t) ** 0.5) / 2
            ahead, dual, t = new + (t - 1) / next_t * (new - dual), new, next_t
        return primal(target, dual).cpu().numpy()

    return solve
