"""The latest result of each video, which workers and later runs share through files.

A table also shows videos that this process did not run. Their results count only while their key holds.
"""

import functools
import json
import os
import site
import sys
import sysconfig
import uuid
from pathlib import Path
from typing import Any

import jbgs
from jbgs.datasets.video import Video, stamp
from jbgs.evaluation.experiment import MaskFunction, Run
from jbgs.io.workspace import PRIVATE, checksum, fingerprint, write_atomically
from jbgs.method import Method, Size
from jbgs.runtime.keys import digest

Outcome = dict[str, Any]
"""A video's entry in `scores.json` with its curve, or only an `error`."""


def _own_modules() -> list[str]:
    """Checksums of the imported files that are not installed, any of which a user's method may call."""
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), *jbgs.__path__]
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    own = {Path(x) for x in files if isinstance(x, str) and not x.startswith(tuple(home + os.sep for home in homes))}
    return sorted(checksum(path) for path in own if path.is_file())


def _code_key(method: Method | MaskFunction) -> str:
    if not isinstance(method, Method):
        # Nothing tells what a function depends on, so its results hold for this run only.
        return uuid.uuid4().hex
    is_ours = type(method).__module__.startswith("jbgs.")
    return digest(jbgs, method, [] if is_ours else _own_modules())


class Outcomes:
    """The results under one output folder. Keys are worked out once, so an instance serves one experiment."""

    def __init__(self, out: Path) -> None:
        self._folder = out / PRIVATE / "outcomes"
        self._keys: dict[tuple[Any, ...], str] = {}
        self._stamp = functools.cache(stamp)

    def _path(self, run: Run, video: Video) -> Path:
        return self._folder / f"{fingerprint(run.place('videos', video))}.json"

    def _key(self, run: Run, video: Video) -> str:
        """Stands for the code, the settings, the seed and the video's files."""
        method = run.method_for(video)
        if (name := (id(method),)) not in self._keys:
            self._keys[name] = _code_key(method)
        return fingerprint(self._keys[name], run.options.seed, self._stamp(video.sources))

    def _learning_key(self, run: Run, video: Video, outcome: Outcome) -> str | None:
        """Stands for the traced training, which shows what a user's loss or network closes over."""
        method = run.method_for(video)
        if "error" in outcome or not isinstance(method, Method):
            return None
        size: Size = outcome["height"], outcome["width"]
        if (name := (id(method), size)) not in self._keys:
            self._keys[name] = digest(*method.learning_depends_on(size))
        return self._keys[name]

    def _write(self, run: Run, video: Video, content: dict[str, Any]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path(run, video), json.dumps(content).encode())

    def begin(self, run: Run, video: Video) -> None:
        """Drop the video's result, and note its files as they are before they are read."""
        self._write(run, video, {"begun": self._key(run, video)})

    def put(self, run: Run, video: Video, outcome: Outcome) -> None:
        """Leave a result for all tables."""
        keys = {"key": self._key(run, video), "learning": self._learning_key(run, video, outcome)}
        self._write(run, video, keys | {"outcome": outcome})

    def get(self, run: Run, video: Video) -> Outcome | None:
        """The video's result, unless there is none or it is stale."""
        try:
            stored = json.loads(self._path(run, video).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        if "key" not in stored or stored["key"] != self._key(run, video):
            return None
        return stored["outcome"] if stored["learning"] == self._learning_key(run, video, stored["outcome"]) else None
