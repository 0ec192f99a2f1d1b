"""Inputs that are not files: the pipe, cameras and stream addresses. Nothing here is slow to import."""

import dataclasses
import re
from pathlib import Path
from typing import Literal

_ADDRESS = re.compile(r"([A-Za-z][\w+.-]+)://(.*)", re.DOTALL)
_LOGIN = re.compile(r"[^/\\:@]+:[^\\]+@.+", re.DOTALL)
_CAMERA = re.compile(r"camera:(.+)|(/dev/video\d+|/dev/v4l/.+|\d{1,2})")


@dataclasses.dataclass(frozen=True)
class Address:
    """An input that can be read only once."""

    kind: Literal["pipe", "camera", "stream"]
    name: str
    """What files and messages call it."""
    secret: str = dataclasses.field(repr=False)
    """What FFmpeg opens. It may hold a password."""

    def __str__(self) -> str:
        return self.name


def _public(scheme: str, rest: str) -> str:
    """Only the host is kept, since cameras also take passwords in the path and in the query."""
    login, _, host = rest.rpartition("@")
    # Past a separator, an @ may as well be part of a password in the query, and then what follows it is too.
    return f"{scheme}://{'...' if re.search('[/?#]', login) else re.split('[/?#&]', host)[0]}"


def parse_input(text: str) -> Path | Address:
    """What a user's word stands for. A file of that name comes first."""
    if found := _ADDRESS.fullmatch(text.strip()):
        return Address("stream", _public(*found.groups()), f"{found[1].lower()}://{found[2]}")
    if text == "-":
        return Address("pipe", "the pipe", "pipe:0")
    path = Path(text)
    if path.is_fifo():
        return Address("pipe", text, f"file:{path.absolute()}")
    if path.is_file() or path.is_dir():
        return path
    if _LOGIN.fullmatch(text):
        return Address("stream", "an address without its protocol", text)
    if found := _CAMERA.fullmatch(text):
        return Address("camera", f"camera {found[1] or found[2]}", found[1] or found[2])
    return path


def without_passwords(message: str, words: list[str]) -> str:
    """A message that may quote these words of a command line."""
    for word in sorted(words, key=len, reverse=True):
        if found := _ADDRESS.search(word):
            message = message.replace(repr(word)[1:-1], word).replace(found[0], _public(*found.groups()))
    return message
