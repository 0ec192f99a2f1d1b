"""Options that several commands share. Nothing here imports JAX until it is used, so `--help` is quick."""

import argparse
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jbgs.method import Method
    from jbgs.runtime.trainer import TrainingOptions


def number(kind: type, low: float = -math.inf, high: float = math.inf) -> Callable[[str], Any]:
    """An argparse type for finite numbers from `low` to `high`."""

    def parse(text: str) -> Any:
        value = kind(text)
        if not (math.isfinite(value) and low <= value <= high):
            raise argparse.ArgumentTypeError(f"must be a finite number from {low:g} to {high:g}, not {text}")
        return value

    parse.__name__ = kind.__name__
    return parse


def frame_size(text: str) -> tuple[int, int]:
    """An argparse type from WIDTHxHEIGHT to height and width."""
    width, height = map(number(int, 8, 8192), text.lower().replace("×", "x").split("x"))
    return height, width


SEED = number(int, 0, 2**31 - 1)


def add_training_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("training")
    group.add_argument(
        "--steps", type=number(int, 1, 1e8), metavar="N", help="training steps, in place of the recipe's"
    )
    group.add_argument(
        "--complexity",
        choices=["simple", "complex"],
        help="state the background's kind; `paper` then skips its test",
    )
    group.add_argument("--precision", choices=["float32", "bfloat16"], help="default: float32 on a CPU, else bfloat16")
    group.add_argument(
        "--micro-batch",
        type=number(int, 1),
        metavar="N",
        help="frames to compute at once; lower it to save memory",
    )
    group.add_argument("--data-parallel", action="store_true", help="share each batch among this host's devices")


def add_setting_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="PATH=VALUE",
        help="change any setting; give it once for each. A wrong path lists the choices",
    )
    parser.add_argument("--force", action="store_true", help="compute everything again, whatever is stored")


def recipe_changes(recipe: "Method", arguments: argparse.Namespace) -> dict[str, Any]:
    """The changes to a recipe that the options ask for. `--set` has the last word."""
    from jbgs.method import option_changes
    from jbgs.settings import parse_changes

    names = "steps", "complexity", "precision", "pixels", "sensitivity", "cleanup"
    options = {name: getattr(arguments, name, None) for name in names}
    return option_changes(recipe, options) | parse_changes(getattr(arguments, "set", []))


def training_recipe(recipe: "Method", arguments: argparse.Namespace) -> "Method":
    from jbgs.settings import override

    return override(recipe, recipe_changes(recipe, arguments))


def training_options(arguments: argparse.Namespace, seed: int) -> "TrainingOptions":
    import jax

    from jbgs.io.opening import open_clip
    from jbgs.runtime.trainer import TrainingOptions

    levels, background = getattr(arguments, "levels", None), getattr(arguments, "background", None)
    return TrainingOptions(
        seed=seed,
        levels=levels and tuple(levels),
        background=open_clip(background) if background else None,
        mesh=jax.sharding.Mesh(jax.local_devices(), "batch") if arguments.data_parallel else None,
        micro_batch=arguments.micro_batch,
    )
