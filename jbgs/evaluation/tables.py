"""The content of a `scores.json` as a table, beside the published figures."""

from collections.abc import Iterator
from typing import Literal

from jbgs.errors import InputError
from jbgs.evaluation.averages import Scores
from jbgs.evaluation.formats import FORMATS, Table

_RULES = {"f_measure": "F, CDnet's rule", "f_measure_paper": "F, paper's rule"}


def _score(entry: Scores, name: str) -> str:
    spread = entry.get(f"{name}_spread")
    return f"{entry[name]:.4f}" + ("" if spread is None else f" ± {spread:.4f}")


def _published(scores: Scores, kind: str, name: str) -> str:
    value = scores.get("published", {}).get(kind, {}).get(name, [])
    return " + ".join(f"{x:g}" for x in (value if isinstance(value, list | tuple) else [value]))


def _record(scores: Scores, level: str, name: str, entry: Scores, published_as: str) -> Scores:
    figures = {key: value for key, value in entry.items() if isinstance(value, float)}
    published = {"published": value} if (value := _published(scores, "f_measure_paper", published_as)) else {}
    return {"level": level, "name": name, "category": entry.get("category", ""), **figures, **published}


def _note(scores: Scores, count: int) -> str | None:
    if count >= scores["video_count"]:
        return None
    warning = "the means cannot be compared with " + ("the published ones" if "published" in scores else "others")
    return f"Partial dataset ({count} of {scores['video_count']}): {warning}."


def _entries(scores: Scores) -> Iterator[tuple[str, str, Scores]]:
    for category, mean in scores["categories"].items():
        videos = {name: entry for name, entry in scores["videos"].items() if entry["category"] == category}
        if list(videos) != [category]:
            yield "category", category, mean
        yield from (("video", name, entry) for name, entry in videos.items())
    yield from (("average", name, entry) for name, entry in scores["averages"].items())


def _cells(scores: Scores, name: str, entry: Scores) -> dict[str, str]:
    two_class = "f_measure_two_class"
    cells = {title: _score(entry, key) for key, title in _RULES.items()}
    cells["Published"] = _published(scores, "f_measure_paper", name)
    cells["F, two-class"] = _score(entry, two_class) if two_class in scores.get("published", {}) else ""
    cells["Published, two-class"] = _published(scores, two_class, name)
    cells["Training s"] = cells["Masks s"] = ""
    if seconds := entry.get("seconds"):
        masks = seconds["infer"] + seconds.get("write", 0)
        cells |= {"Training s": f"{sum(seconds.values()) - masks:.0f}", "Masks s": f"{masks:.0f}"}
    return cells | {"Published s": _published(scores, "seconds", name)}


def _laid_out(title: str, rows: list[tuple[str, dict[str, str]]], records: list[Scores], note: str | None) -> Table:
    """Columns that are empty in every row are left out."""
    columns = [column for column in (rows[0][1] if rows else ()) if any(cells[column] for _, cells in rows)]
    return Table(title, ["", *columns], [[name, *(cells[x] for x in columns)] for name, cells in rows], records, note)


def _score_table(scores: Scores) -> Table:
    rows, records = [], []
    for level, name, entry in _entries(scores):
        is_inner = level == "video" and entry["category"] != name
        rows.append(("  " * is_inner + name, _cells(scores, name, entry)))
        records.append(_record(scores, level, name, entry, name))
    return _laid_out(scores["dataset"], rows, records, _note(scores, len(scores["videos"])))


def _ablation_table(scores: Scores) -> Table:
    rows, records, names = [], [], list(scores["videos"]) if len(scores["videos"]) <= 8 else []
    for row, table in scores["rows"].items():
        records += [{"row": row} | _record(scores, *x, row if x[0] == "average" else "") for x in _entries(table)]
        if ours := table["averages"].get("overall"):
            # Means over other videos than the reference's say nothing of the change.
            is_alike = table["videos"].keys() == scores["videos"].keys()
            base = is_alike and scores["averages"]["overall"]["f_measure_paper"]
            cells = {
                name: _score(table["videos"][name], "f_measure") if name in table["videos"] else "" for name in names
            }
            cells |= {title: _score(ours, key) for key, title in _RULES.items()}
            cells["Change"] = f"{ours['f_measure_paper'] / base - 1:+.1%}" if base else ""
            rows.append((row, cells | {"Published": _published(scores, "f_measure_paper", row)}))
    fewest = min(len(table["videos"]) for table in scores["rows"].values())
    return _laid_out(f"Ablations on {scores['dataset']}", rows, records, _note(scores, fewest))


def metrics_table(scores: Scores) -> Table:
    """The seven metrics of one video, by both rules."""
    names = [name for name in scores if f"{name}_paper" in scores]
    header = f"{scores['scored_frames']} frames", "CDnet's rule", "AE-NE paper's rule"
    rows = [(name, _score(scores, name), _score(scores, f"{name}_paper")) for name in names]
    return Table("", header, rows, [{key: value for key, value in scores.items() if isinstance(value, int | float)}])


def table_of(scores: Scores) -> Table:
    """The table of categories and videos, or that of the ablations if there are any."""
    return _ablation_table(scores) if "rows" in scores else _score_table(scores)


def format_table(scores: Scores, form: Literal["csv", "markdown", "latex"] = "markdown") -> str:
    """The result of `benchmark` or `evaluate`, or the content of a `scores.json`, as the text of a table.

    CSV has every score in full. Markdown and LaTeX have the F-measures and the times; LaTeX needs no package.
    """
    if form not in FORMATS:
        raise InputError(f"There is no table format {form!r}; there are {', '.join(FORMATS)}")
    return FORMATS[form][1](table_of({"video_count": 0} | scores))
