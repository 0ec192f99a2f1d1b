"""The ground truth of one video, and which frame each label belongs to."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from jbgs.datasets.labels import Labels, label_reader
from jbgs.errors import InputError
from jbgs.io.workspace import checksum, fingerprint


@dataclasses.dataclass(frozen=True)
class Truth:
    """The labels of a video's scored frames."""

    name: str
    frames: Collection[int]
    """The scored frames, by their place in the clip, from 0."""
    read: Callable[[int], Labels]
    files: Collection[Path]
    """What the labels are read from."""
    numbers: Sequence[int] = ()
    """The number that the labels' names have for each frame of the clip, scored or not."""

    def digest(self) -> str:
        """A hash of the labels and their frames."""
        return fingerprint(list(self.frames), [checksum(path) for path in self.files])

    def check(self, size: tuple[int, ...]) -> None:
        """Refuse labels that could not score masks of this height and width, before the work of making those."""
        height, width = self.read(min(self.frames)).shape
        if (height, width) != size:
            raise InputError(f"{self.name}: the labels are {width}×{height}, but the frames are {size[1]}×{size[0]}")


def label_places(labels: Collection[int], frames: Sequence[int]) -> dict[int, int]:
    """Each frame's place in the clip, by the number that its label has or would have.

    That is the frame's own number, unless the labels plainly count otherwise: there is one for each frame, from 0
    or from 1, or the frames count from one of these and a label shows that the labels count from the other.
    """
    count, counted = len(frames), frames
    for first, telling in ((0, 0), (1, count)):
        in_order = range(first, first + count)
        is_shifted = telling in labels and list(frames) == list(range(1 - first, 1 - first + count))
        if is_shifted or sorted(labels) == list(in_order):
            counted = in_order
    return {number: place for place, number in enumerate(counted)}


def truth_of_files(
    folder: Path,
    labels: Mapping[int, Path],
    places: Mapping[int, int],
    kept: slice = slice(None),
    read: Callable[[Path], Labels] | None = None,
) -> Truth:
    """The truth of the `kept` part of a clip. Without `read`, the labels' own values decide how they are read."""
    if orphans := sorted(labels.keys() - places.keys()):
        raise InputError(
            f"{labels[orphans[0]]}: labels frame {orphans[0]}, which is missing; "
            f"the {len(places)} frames are numbered from {min(places)} to {max(places)}"
        )
    numbers = list(places)[kept]
    files = {place: labels[number] for place, number in enumerate(numbers) if number in labels}
    if not files:
        raise InputError(f"{folder}: holds no labels for the frames")
    reader = read or label_reader(labels.values())
    return Truth(str(folder), files.keys(), lambda place: reader(files[place]), labels.values(), numbers)
