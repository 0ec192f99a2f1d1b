"""Many recordings in one process: a folder of results for each, and one summary."""

import itertools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jbgs.errors import OutputError
from jbgs.io.sources import separate_recordings
from jbgs.io.tables import open_table
from jbgs.io.workspace import PRIVATE, Workspace, write_atomically

SUMMARY = "summary.csv"


class Outcome(NamedTuple):
    """A row of the summary."""

    input: str
    folder: str
    frames: int | None = None
    objects: int | None = None
    events: int | None = None
    damaged_places: int | None = None
    error: str | None = None


class _Folders:
    """Each recording's folder under `out`. It is remembered, so no later batch gives it to another of that name."""

    def __init__(self, out: Path) -> None:
        self._out, self._file = out.resolve(), out / PRIVATE / "recordings.json"
        try:
            stored = json.loads(self._file.read_bytes())["folders"] if self._file.exists() else {}
            self.names: dict[str, str] = {source: Path(name).name for source, name in stored.items()}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise OutputError(f"{self._file}: is damaged; delete it, or use another --out") from None

    def _key(self, source: Path) -> str:
        # Relative where it can be, so that inputs and results can move together.
        source = source.resolve()
        return os.path.relpath(source, self._out) if source.anchor == self._out.anchor else str(source)

    def assign(self, sources: Sequence[Path]) -> list[str]:
        taken = {name.casefold() for name in (SUMMARY, *self.names.values(), *(x.name for x in self._out.iterdir()))}
        for source in sources:
            if self._key(source) not in self.names:
                name = next(name for name in _names_for(source) if name.casefold() not in taken)
                self.names[self._key(source)] = name
                taken.add(name.casefold())
        write_atomically(self._file, json.dumps({"format_version": 1, "folders": self.names}).encode())
        return [self.names[self._key(source)] for source in sources]


def _names_for(source: Path) -> Iterator[str]:
    source = Path(os.path.abspath(source))  # noqa: PTH100, since a link keeps its own name
    stem = (source.name if source.is_dir() else source.stem).strip(". ") or "recording"
    return itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))


def run_each(
    inputs: Sequence[Path],
    out: Path,
    run: Callable[[Path, Path], dict[str, Any]],
    failed: Callable[[Path, Exception], str],
) -> list[Outcome]:
    """Call `run` with each recording and its folder, for its record. `failed` hears of an error, and words it."""
    with Workspace(out, key="summary", job="each") as space:
        space.claim([SUMMARY])
        folders, outcomes = _Folders(out), []
        sources = separate_recordings(inputs, skip={(out / name).resolve() for name in (".", *folders.names.values())})
        # The earlier summary stops being true with the first new result.
        for name in space.written():
            (out / name).unlink()
        for source, folder in zip(sources, folders.assign(sources), strict=True):
            try:
                record = run(source, out / folder)
                counts = record["frames"], record.get("objects"), record.get("events"), len(record["damage"])
                outcomes.append(Outcome(str(source), folder, *counts))
            except Exception as error:
                outcomes.append(Outcome(str(source), folder, error=failed(source, error)))
        with open_table(space.path(SUMMARY), Outcome._fields) as write:
            write(outcomes)
        space.publish(last=SUMMARY)
    return outcomes
