"""From the scores of videos to the content of `scores.json`."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from jbgs.datasets.video import Dataset

Scores = dict[str, Any]
_LEVELS = "averages", "categories", "videos"


def _mean(rows: Sequence[Scores]) -> Scores:
    return {name: statistics.fmean(row[name] for row in rows) for name, x in rows[0].items() if isinstance(x, float)}


def merge(dataset: Dataset, outcomes: Mapping[str, Scores | None]) -> Scores:
    """The scores of one run so far: a category is the mean of its videos, an average that of its categories."""
    finished = {name: outcome for name, outcome in outcomes.items() if outcome}
    scored = {
        name: {key: value for key, value in outcome.items() if key != "curve"}
        for name, outcome in finished.items()
        if "error" not in outcome
    }
    categories = {
        category: _mean([row for row in scored.values() if row["category"] == category])
        for category in sorted({row["category"] for row in scored.values()}, key=str.casefold)
    }
    averaged = {
        name: [row for category, row in categories.items() if members is None or category in members]
        for name, members in dataset.averages.items()
    }
    video_count = max(dataset.video_count or 0, len(outcomes))
    return {
        "format_version": 1,
        "dataset": dataset.title,
        "partial": len(scored) < video_count,
        "video_count": video_count,
        "rules": {
            "f_measure": "CDnet's: shadows are negatives",
            "f_measure_paper": "the paper's: shadows are ignored",
        },
        "averages": {name: _mean(rows) for name, rows in averaged.items() if rows},
        "categories": categories,
        "videos": scored,
        "failed": {name: outcome["error"] for name, outcome in finished.items() if "error" in outcome},
        "unfinished": [name for name in outcomes if name not in finished],
    }


def over_seeds(dataset: Dataset, seeds: Mapping[int, Mapping[str, Scores | None]]) -> Scores:
    """The mean of each score over seeds, with its sample standard deviation as `<score>_spread`.

    A video counts once it has a score for every seed, so that all seeds are averaged over the same videos.
    """
    first, *others = tables = [merge(dataset, outcomes) for outcomes in seeds.values()]
    if not others:
        return first
    failed = {name: error for table in tables for name, error in table["failed"].items()}
    common = [name for name in first["videos"] if all(name in table["videos"] for table in others)]
    tables = [merge(dataset, {name: outcomes[name] for name in common}) for outcomes in seeds.values()]
    combined: Scores = first | {
        "seeds": list(seeds),
        "partial": len(common) < first["video_count"],
        "failed": failed,
        "unfinished": [name for name in next(iter(seeds.values())) if name not in common and name not in failed],
    }
    for level in _LEVELS:
        combined[level] = {}
        for name in tables[0][level]:
            rows = [table[level][name] for table in tables]
            mean = _mean(rows)
            spread = {f"{score}_spread": statistics.stdev(row[score] for row in rows) for score in mean}
            shared = {key: x for key, x in rows[0].items() if key not in ("seed", "counts")}
            combined[level][name] = shared | mean | spread
    return combined
