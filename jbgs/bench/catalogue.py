"""The rows of the suite."""

import dataclasses
import fnmatch
import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from jbgs.bench import aene_rows, agreement, command_rows, dfs_rows, fast_rows
from jbgs.bench.measuring import Row
from jbgs.errors import InputError

QVGA, PAPER_SCENE, FULL_HD = (240, 320), (150, 150), (1080, 1920)
AGREEMENT = "agreement"
_TORCH, _SKIMAGE = ("PyTorch", "PyTorch-tuned"), ("scikit-image",)


@dataclasses.dataclass(frozen=True)
class Entry:
    text: str
    measure: partial[Row]
    """The user's options replace its keywords of the same name. What is given by position stays."""
    quick: bool = False

    def given(self, options: Mapping[str, Any]) -> Callable[[], Row]:
        return partial(self.measure, **{name: x for name, x in options.items() if name in self.measure.keywords})


def _paper_rows(cpu: bool) -> dict[str, Entry]:
    step = partial(aene_rows.train_step, size=QVGA, batch=32, precision="auto", peers=_TORCH)
    infer = partial(aene_rows.inference, size=QVGA, batch=32 if cpu else 256, precision="auto", peers=_TORCH[:1])
    return {
        "train_step_simple": Entry("A training step of AE-NE's simple model", partial(step, "simple"), True),
        "train_step_complex": Entry(
            "The same of the complex model", partial(step, "complex", size=QVGA if cpu else (480, 704)), True
        ),
        "infer": Entry("Masks by `paper`, from host to host", infer, True),
        "scoring": Entry("Confusion counts", partial(aene_rows.scoring, size=QVGA, batch=64), True),
    }


def _fast_rows() -> dict[str, Entry]:
    return {
        "infer_fast": Entry("Masks by `fast`, from host to host", partial(fast_rows.inference, size=QVGA), True),
        "latency": Entry("One frame through a `fast` model", partial(fast_rows.latency, size=QVGA)),
        "latency_1080p": Entry("The same at 1080p", partial(fast_rows.latency, FULL_HD)),
        "online": Entry(
            "One frame through a `Subtractor` that learns",
            partial(fast_rows.online, size=QVGA, count=150, video=None, peers=("SuBSENSE", "GSOC", "MOG2")),
        ),
        "online_1080p": Entry("The same at 1080p", partial(fast_rows.online, FULL_HD, 60, None)),
        "online_endurance": Entry(
            "Memory and compilations over 100,000 such frames", partial(fast_rows.endurance, (120, 160), 100_000)
        ),
    }


def _dfs_rows(cpu: bool) -> dict[str, Entry]:
    prox, stream = dfs_rows.tv_prox, dfs_rows.stream
    peers = *_SKIMAGE, "PyTorch"
    return {
        "tv_prox": Entry("The TV prox, to within 0.1%", partial(prox, size=PAPER_SCENE, peers=peers), True),
        "tv_prox_large": Entry("The same at 1024×1024", partial(prox, (1024, 1024), peers=peers)),
        "dfs_stream": Entry("DFS as published", partial(stream, size=PAPER_SCENE, frames=300, peers=_SKIMAGE), True),
        "dfs_adaptive": Entry(
            "DFS at its defaults", partial(stream, size=PAPER_SCENE, frames=100, adaptive=True), True
        ),
        "dfs_smooth": Entry(
            "The same, there and back", partial(stream, size=PAPER_SCENE, frames=100, adaptive=True, smooth=True)
        ),
        "dfs_batch": Entry(
            "DFS on several streams at once", partial(stream, size=PAPER_SCENE, frames=25, batch=4 if cpu else 64), True
        ),
        "dfs_small": Entry("DFS at 32×32", partial(stream, (32, 32), 1000)),
        "dfs_large": Entry("DFS at 512×512", partial(stream, (512, 512), 20, peers=_SKIMAGE)),
        "dfs_batch_small": Entry("DFS on 64 streams of 32×32", partial(stream, (32, 32), 100, 64)),
    }


def _command_rows(cpu: bool) -> dict[str, Entry]:
    segment = partial(command_rows.segment, video=None)
    # The whole recipe takes over an hour on a CPU.
    two_steps = partial(command_rows.segment, ["--recipe", "paper", "--steps", "2"], count=64)
    return {
        "segment_fast": Entry(
            "`jbgs segment`, cold and warm", partial(segment, [], peers=("SuBSENSE", "GSOC", "MOG2")), True
        ),
        "segment_paper": Entry(
            "The same with `--recipe paper`; on a CPU, two steps on generated frames",
            two_steps if cpu else partial(segment, ["--recipe", "paper"]),
            True,
        ),
        "segment_masks": Entry(
            "`jbgs segment --no-backgrounds`, cold and warm",
            partial(segment, command_rows.MASKS_ONLY, peers=("GSOC", "MOG2")),
        ),
        "segment_large": Entry(
            "The same on a large video file, cold", partial(command_rows.large, large_video=None, peers=("MOG2",))
        ),
        "segment_second": Entry(
            "Tracing and compiling for a second video of another size", partial(command_rows.second, video=None)
        ),
        "segment_shaking": Entry(
            "300 frames of a shaking camera, beside a still one", partial(command_rows.shaking, video=None)
        ),
    }


def _scaling_rows(cpu: bool, devices: int) -> dict[str, Entry]:
    rows, step = {}, aene_rows.train_step
    batches = {(64, 64): 32, (251, 203): 32, (480, 704): 4 if cpu else 32, FULL_HD: 1 if cpu else 32}
    for plan, size, precision in itertools.product(("simple", "complex"), batches, ("float32", "bfloat16")):
        measure = partial(step, plan, size, batches[size], precision, peers=_TORCH if precision == "float32" else ())  # type: ignore[arg-type]
        rows[f"train_step_{plan}_{size[1]}x{size[0]}_{precision}"] = Entry("A training step", measure)
    for count in (n for n in (1, 2, 4, 8, 16, 32) if n <= devices > 1):
        measure = partial(step, "simple", size=QVGA, batch=32, precision="auto", shards=count)
        rows[f"train_step_on_{count}_devices"] = Entry("A training step, with its batch shared", measure)
    return rows


def catalogue(backend: str, devices: int) -> dict[str, Entry]:
    """By name, for a machine with so many devices of this kind."""
    cpu = backend == "cpu"
    first = {AGREEMENT: Entry("How far results differ from the CPU's", partial(agreement.row))}
    return first | _paper_rows(cpu) | _fast_rows() | _dfs_rows(cpu) | _command_rows(cpu) | _scaling_rows(cpu, devices)


def matching(rows: Mapping[str, Entry], patterns: Sequence[str]) -> list[str]:
    """The rows with these names, in which `*` stands for any text."""
    for pattern in patterns:
        if not fnmatch.filter(rows, pattern):
            raise InputError(f"--rows: there is no row {pattern}; --list shows them")
    return list(dict.fromkeys(name for pattern in patterns for name in fnmatch.filter(rows, pattern)))
