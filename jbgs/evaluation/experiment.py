"""What an experiment is, and the runs that it consists of."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from jbgs.datasets.video import Dataset, Video
from jbgs.errors import InputError
from jbgs.method import Method
from jbgs.runtime.trainer import TrainingOptions
from jbgs.settings import override

Changes = Mapping[str, Any]
"""Settings by their dotted paths."""
MaskFunction = Callable[[Any], Any]
"""From all frames of a video to their masks, as `jbgs.benchmark` describes."""


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A recipe on a dataset, with the figures to compare it with. Each script in `experiments/` states one."""

    dataset: Dataset
    """The layout of the videos, and how their scores are averaged."""
    recipe: Method
    """`jbgs.PAPER`, `jbgs.FAST`, a changed copy of either, or a method of your own."""
    published: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """The published F by the paper's rule, for categories, averages or ablations."""
    published_two_class: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """The same for the F-measure of BMC's own tool."""
    published_seconds: Mapping[str, tuple[float, float]] = dataclasses.field(default_factory=dict)
    """By video: the published time for training, and that for the masks."""
    changes_by_video: Mapping[str, Changes] = dataclasses.field(default_factory=dict)
    """Settings in which some videos differ from the recipe."""
    ablations: Mapping[str, Changes] = dataclasses.field(default_factory=dict)
    """The rows of an ablation table, each with its changes to the recipe. The first is the reference."""

    def runs(self, options: Sequence[TrainingOptions], changes: Changes, rows: Collection[str] = ()) -> list["Run"]:
        """A run for each seed's options and each row. `changes` hold for all, and `rows` picks some ablations."""
        if unknown := set(rows) - self.ablations.keys():
            raise InputError(f"There is no row {', '.join(sorted(unknown))}; there are {', '.join(self.ablations)}")

        def run(row: str, options: TrainingOptions, folder: str) -> Run:
            def recipe(own: Changes) -> Method:
                return override(self.recipe, {**own, **changes, **self.ablations.get(row, {})})

            by_video = {name: recipe(own) for name, own in self.changes_by_video.items()}
            return Run(recipe({}), options, row, Path(row, folder), by_video)

        reference, *others = self.ablations or [""]
        chosen = [reference, *(row for row in others if row in rows or not rows)]
        return [run(row, x, f"seed{x.seed}" if len(options) > 1 else "") for row in chosen for x in options]


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """One method and seed over all videos."""

    method: Method | MaskFunction
    options: TrainingOptions
    row: str = ""
    """Its row in an ablation table."""
    folder: Path = Path()
    """Where its results go, under the output folder."""
    by_video: Mapping[str, Method] = dataclasses.field(default_factory=dict)
    """The recipes of the videos that have their own."""

    def method_for(self, video: Video) -> Method | MaskFunction:
        """The video's own recipe, or else the run's method."""
        return self.by_video.get(video.name, self.method)

    def place(self, kind: str, video: Video) -> str:
        """The video's folder under `results` or `videos`."""
        return (self.folder / kind / video.place).as_posix()


def select(videos: Sequence[Video], names: Collection[str], categories: Collection[str]) -> list[Video]:
    """The named videos and those of the named categories, or all if none is named."""
    for wanted, known in ((names, [v.name for v in videos]), (categories, [v.category for v in videos])):
        if unknown := set(wanted) - set(known):
            raise InputError(f"The dataset has no {', '.join(sorted(unknown))}; it has {', '.join(sorted(set(known)))}")
    return [v for v in videos if v.name in names or v.category in categories or not (names or categories)]
