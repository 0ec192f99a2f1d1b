"""An output folder whose results appear while the job runs."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from jbgs.errors import OutputError
from jbgs.io.workspace import FRAME_FILE, Workspace, checksum, write_atomically


class GrowingWorkspace(Workspace):
    """Results are written in place, and a note names them, so that those of a killed run are still known as ours.

    Results of a source that cannot be read again never enter the manifest. No later job replaces them, unless it is
    one of this kind with `force`.
    """

    def __init__(self, root: Path, job: str, is_repeatable: bool, force: bool) -> None:
        super().__init__(root, job=job)
        self._is_repeatable, self._force, self._note = is_repeatable, force, self._home / "growing.json"
        self._files: list[str] = []
        self._folders: list[str] = []
        self.is_whole = True
        """Whether the job got to the end of its input, so that its results can be reused."""

    def __enter__(self) -> Self:
        super().__enter__()
        try:
            note = json.loads(self._note.read_bytes())
            names, is_repeatable = self._present(note["files"], note["folders"]), note["repeatable"]
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return self
        if names and not (is_repeatable or self._force):
            self._lock.release()
            raise OutputError(
                f"{self.root}: holds results of a pipe, a camera or a stream, which cannot be made again; "
                "use another --out, or --force to replace them"
            )
        self._adopt(names, None)
        return self

    def _present(self, files: Iterable[str], folders: Iterable[str]) -> list[str]:
        inner = (
            f"{name}/{x.name}" for name in folders for x in (self.root / name).glob("*") if FRAME_FILE.fullmatch(x.name)
        )
        return [name for name in (*files, *inner) if (self.root / name).is_file()]

    def _adopt(self, names: Iterable[str], key: str | None) -> None:
        self._record(key, {name: [checksum(self.root / name)] for name in names})
        self._note.unlink()

    def claim(self, files: Iterable[str], folders: Iterable[str] = (), inputs: Iterable[Path] = ()) -> None:
        self._files, self._folders = list(files), list(folders)
        super().claim(self._files, self._folders, inputs)

    def clear(self, spare: str) -> None:
        """Remove the earlier results, before the first new one. The file `spare` stays until it is replaced."""
        for name in filter(self._is_ours, self.written()):
            if name != spare:
                (self.root / name).unlink()
        self._record(None, {})
        note = {"format_version": 1, "files": self._files, "folders": self._folders, "repeatable": self._is_repeatable}
        write_atomically(self._note, json.dumps(note).encode())

    def path(self, name: str) -> Path:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name

    def publish(self, last: str) -> None:
        if self._is_repeatable:
            self._adopt(self._present(self._files, self._folders), self._key if self.is_whole else None)
