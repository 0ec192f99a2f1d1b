"""An output folder that is safe to kill, fill, share with the input and use again.

A job writes under `.jbgs/`, and moves its results into place only when all are complete. A manifest holds the
checksum of each file that jbgs wrote; no other file is ever replaced or removed.
"""

import contextlib
import functools
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import filelock

from jbgs.errors import OutputError

PRIVATE = ".jbgs"
FRAME_FILE = re.compile(r"[a-z]+\d{6,}\.(png|jpg|mp4)")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def fingerprint(*parts: Any) -> str:
    """A name for settings and inputs that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def write_atomically(path: Path, data: bytes) -> None:
    """Leave either the old file or the whole new one."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class Workspace:
    """The results of one job under `root`. `key` stands for the job's input and settings; see `begin`."""

    def __init__(self, root: Path, key: str | None = None, job: str = "job", wait: bool = False) -> None:
        self.root, self._key, self._home = root, key, root / PRIVATE / job
        self._manifest = self._home / "manifest.json"
        self._lock = filelock.FileLock(self._home / "lock", timeout=-1 if wait else 0)

    @property
    def scratch(self) -> Path:
        """A folder for checkpoints. While it holds one, it outlives a failure, for the next run with the same key."""
        return self._home / f"unfinished-{self._key}"

    @property
    def _staging(self) -> Path:
        return self.scratch / "results"

    def __enter__(self) -> Self:
        self._home.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise OutputError(f"{self.root}: another jbgs run is writing here") from None
        self._written: dict[str, Any] = {"key": None, "files": {}}
        self._damaged = False
        try:
            stored = json.loads(self._manifest.read_bytes())
            self._written = {"key": stored["key"], "files": dict(stored["files"])}
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            self._damaged = self._manifest.exists()
        if self._key:
            self.begin(self._key)
        return self

    def begin(self, key: str, resume: bool = True) -> None:
        """State the key, if it was not known at first. Unfinished work is dropped, unless it can be resumed."""
        self._key = key
        for old in self._home.glob("unfinished-*"):
            if not (resume and old == self.scratch and self._has_checkpoint()):
                shutil.rmtree(old)
        self._staging.mkdir(parents=True, exist_ok=True)

    def _has_checkpoint(self) -> bool:
        return any(path.is_file() for path in self.scratch.glob("[!.]*"))

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or not self._has_checkpoint():
            shutil.rmtree(self.scratch, ignore_errors=True)
        self._lock.release()

    def _is_ours(self, name: str) -> bool:
        path, known = self.root / name, self._written["files"].get(name)
        return bool(known) and path.is_file() and not path.is_symlink() and checksum(path) in known

    def written(self) -> list[str]:
        """The results of an earlier run that are still there."""
        return [name for name in self._written["files"] if (self.root / name).exists()]

    def finished(self) -> bool:
        """Whether the results of this very key are there, whole."""
        return self._written["key"] == self._key and all(map(self._is_ours, self._written["files"]))

    def _refuse_foreign(self, names: Iterable[str]) -> None:
        for name in names:
            if os.path.lexists(self.root / name) and not self._is_ours(name):
                cause = "jbgs did not write this, or it has changed"
                if self._damaged:
                    cause = f"jbgs cannot tell whether it wrote this, since {self._manifest} is damaged"
                raise OutputError(f"{self.root / name}: {cause}; move it or use another --out")

    def claim(self, files: Iterable[str], folders: Iterable[str] = (), inputs: Iterable[Path] = ()) -> None:
        """Refuse, before any work, if these results would replace someone else's files or the job's input."""
        real = functools.cache(Path.resolve)
        replaced = {real(path.parent) / path.name for path in (self.root / name for name in self._written["files"])}
        for path in inputs if replaced else ():
            if path.resolve() in replaced:
                raise OutputError(f"{path}: this input is a result that the run would replace; use another --out")
        self._refuse_foreign(files)
        for folder in folders:
            if (self.root / folder).is_dir():
                found = (p.name for p in (self.root / folder).iterdir())
                self._refuse_foreign(f"{folder}/{name}" for name in found if FRAME_FILE.fullmatch(name))
            else:
                self._refuse_foreign([folder])

    def path(self, name: str) -> Path:
        """Where to write the result that will be published as `name`."""
        (self._staging / name).parent.mkdir(parents=True, exist_ok=True)
        return self._staging / name

    def _record(self, key: str | None, files: dict[str, list[str]]) -> None:
        self._written = {"format_version": 1, "key": key, "files": files}
        write_atomically(self._manifest, json.dumps(self._written).encode())

    def publish(self, last: str) -> None:
        """Replace the earlier results. The file `last` is there only while all the others are."""
        staged = (p for p in self._staging.rglob("*") if p.is_file())
        new = {p.relative_to(self._staging).as_posix(): [checksum(p)] for p in staged}
        self._refuse_foreign(new)
        old = {name: sums for name, sums in self._written["files"].items() if self._is_ours(name)}
        self._record(None, {name: old.get(name, []) + new.get(name, []) for name in old | new})
        # From here on a killed run cannot resume, since its files are partly moved.
        doomed = self.scratch.rename(self._home / "unfinished-publishing")
        staging = doomed / self._staging.name
        # A single file is replaced in one step, since it may be the model that this run applied.
        for name in sorted(old, key=lambda name: Path(name).name != Path(last).name):
            if name == last or name not in new or FRAME_FILE.fullmatch(Path(name).name):
                (self.root / name).unlink()
        for folder in {Path(name).parent for name in old} - {Path()}:
            with contextlib.suppress(OSError):
                (self.root / folder).rmdir()
        (staging / last).rename(doomed / "last")
        _merge(staging, self.root)
        (doomed / "last").replace(self.root / last)
        self._record(self._key, new)
        shutil.rmtree(doomed)


def _merge(source: Path, target: Path) -> None:
    """Move a tree into another; a folder of files that has no counterpart appears at once."""
    for path in list(source.iterdir()):
        goal = target / path.name
        if path.is_dir() and (goal.is_dir() or any(p.is_dir() for p in path.iterdir())):
            goal.mkdir(exist_ok=True)
            _merge(path, goal)
        else:
            path.replace(goal)
