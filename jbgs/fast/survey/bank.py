"""The looks of a whole recording, gathered chapter by chapter in bounded memory."""

import dataclasses
from typing import NamedTuple

import numpy as np

from jbgs.fast.scene import Survey
from jbgs.fast.survey.cells import Cells
from jbgs.fast.survey.grouping import RELATED, SAME_LOOK
from jbgs.fast.survey.judging import judge_plate
from jbgs.fast.survey.likeness import Logs, distance, kinship
from jbgs.fast.survey.look import STILL, Look
from jbgs.ops.host import local_max


class _Entry(NamedTuple):
    look: Look
    logs: Logs
    novelty: float
    """How far it was from the nearest look when it came."""


@dataclasses.dataclass
class Bank:
    config: Survey
    capacity: int
    changed: Cells | None = None
    """Where something came or went between chapters."""
    _entries: list[_Entry] = dataclasses.field(default_factory=list)

    @property
    def looks(self) -> list[Look]:
        return [entry.look for entry in self._entries]

    def add_chapter(self, looks: list[Look]) -> None:
        """Keep the looks that earlier chapters lack. Past the capacity, the one that added least goes."""
        earlier = list(self._entries)
        for look in looks:
            logs = look.logs()
            peers = [entry for entry in earlier if entry.look.view == look.view]
            if novelty := self._novelty(look, logs, peers) if peers else np.inf:
                self._entries.append(_Entry(look, logs, novelty))
        while len(self._entries) > self.capacity:
            del self._entries[int(np.argmin([entry.novelty for entry in self._entries[:-1]]))]

    def _novelty(self, look: Look, logs: Logs, peers: list[_Entry]) -> float:
        """0 if an earlier look serves as well."""
        distances = distance(np.stack([peer.logs for peer in peers]), logs)
        # Of the looks under the same light, the latest has the same furniture.
        nearest = max(np.flatnonzero(distances < SAME_LOOK / 3), default=distances.argmin())
        if kinship(logs, peers[nearest].logs)[0] < RELATED and distances[nearest] > SAME_LOOK:
            return float(distances[nearest]) + 1
        moved = np.add(*judge_plate(look.prior, peers[nearest].look.prior, self.config, look.cells)) > 0.2
        if moved.any() and look.view == STILL:
            self.changed = local_max(moved, 2) | (False if self.changed is None else self.changed)
        # A creeping patch of sun is too small for the distance, and no object.
        relit = float((np.abs(logs - peers[nearest].logs).max(axis=0) > 0.2).mean())
        is_new = moved.any() or distances[nearest] > SAME_LOOK / 3 or relit > 0.01
        return float(distances[nearest] + 0.1 * moved.any() + moved.mean() + relit) if is_new else 0
