"""Fetching a dataset's archive."""

import http.client
import tempfile
import urllib.request
import zipfile
from collections.abc import Callable
from pathlib import Path

import filelock

from jbgs.errors import InputError, OutputError


def _download(url: str, folder: Path, report: Callable[[int, int | None], None]) -> None:
    """Unpack the zip archive at `url` as `folder`, which appears only when it is whole."""
    if folder.exists() and any(folder.iterdir()):
        raise OutputError(f"{folder}: is not empty; download into a new folder")
    with tempfile.TemporaryDirectory(prefix=".jbgs-download-", dir=folder.parent) as scratch:
        archive, unpacked = Path(scratch, "archive.zip"), Path(scratch, "unpacked")
        try:
            with urllib.request.urlopen(url, timeout=60) as response, archive.open("wb") as file:
                total = int(response.headers.get("Content-Length", 0)) or None
                while block := response.read(1 << 20):
                    file.write(block)
                    report(file.tell(), total)
            with zipfile.ZipFile(archive) as contents:
                contents.extractall(unpacked)
        except (OSError, http.client.HTTPException, zipfile.BadZipFile) as error:
            raise InputError(f"{url}: the download failed: {error}") from error
        if folder.exists():
            folder.rmdir()
        unpacked.rename(folder)


def download_once(
    url: str, folder: Path, is_there: Callable[[], bool], report: Callable[[int, int | None], None]
) -> None:
    """Fetch a zip archive as `folder`, unless the dataset is there. Of many processes, one does and the others wait."""
    folder = folder.resolve()
    if not (folder.is_dir() and is_there()):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_name(f".{folder.name}.jbgs-lock")):
            if not (folder.is_dir() and is_there()):
                _download(url, folder, report)
