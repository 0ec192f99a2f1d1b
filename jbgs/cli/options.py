"""Options that several commands share. Nothing here imports JAX until it is used, so `--help` is quick."""

import argparse
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jbgs.aene.recipes import Recipe
    from jbgs.pipeline.training import TrainingOptions


def number(kind: type, low: float = -math.inf, high: float = math.inf) -> Callable[[str], Any]:
    """An argparse type for finite numbers from `low` to `high`."""

    def parse(text: str) -> Any:
        value = kind(text)
        if not (math.isfinite(value) and low <= value <= high):
            raise argparse.ArgumentTypeError(f"must be a finite number from {low:g} to {high:g}, not {text}")
        return value

    parse.__name__ = kind.__name__
    return parse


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
        help="frames to differentiate at once; lower it to save memory",
    )
    group.add_argument("--data-parallel", action="store_true", help="share each batch among this host's devices")


def training_recipe(recipe: "Recipe", arguments: argparse.Namespace) -> "Recipe":
    from jbgs.aene.recipes import with_steps
    from jbgs.errors import InputError
    from jbgs.ops.settings import override

    if arguments.complexity and recipe.complexity is None:
        raise InputError("--complexity applies only to --recipe paper")
    recipe = with_steps(recipe, arguments.steps) if arguments.steps else recipe
    return override(recipe, {"network.precision": arguments.precision}) if arguments.precision else recipe


def training_options(arguments: argparse.Namespace, seed: int) -> "TrainingOptions":
    import jax

    from jbgs.pipeline.training import TrainingOptions

    levels = getattr(arguments, "levels", None)
    return TrainingOptions(
        seed=seed,
        is_complex=arguments.complexity and arguments.complexity == "complex",
        levels=levels and tuple(levels),
        mesh=jax.sharding.Mesh(jax.local_devices(), "batch") if arguments.data_parallel else None,
        micro_batch=arguments.micro_batch,
    )
