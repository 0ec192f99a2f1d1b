"""An experiment's scores beside the paper's."""

from collections.abc import Iterator

from rich import box
from rich.table import Table

from jbgs.datasets.video import Benchmark
from jbgs.evaluation.experiment import Scores


def _score(row: Scores, name: str) -> str:
    spread = row.get(f"{name}_spread")
    return f"{row[name]:.4f}" + ("" if spread is None else f" ± {spread:.4f}")


def _published(value: float | None) -> str:
    return "" if value is None else f"{value:g}"


def _rows(benchmark: Benchmark, scores: Scores) -> Iterator[tuple[str, Scores, float | None]]:
    for category, mean in scores["categories"].items():
        videos = {name: row for name, row in scores["videos"].items() if row["category"] == category}
        yield category, videos.get(category, mean), benchmark.published.get(category)
        yield from ((f"  {name}", row, None) for name, row in videos.items() if name != category)
    yield from ((name, row, benchmark.averages[name][1]) for name, row in scores["averages"].items())


def partial_note(benchmark: Benchmark, scores: Scores) -> str | None:
    count = f"{len(scores['videos'])} of {benchmark.video_count}"
    return (
        f"Partial dataset ({count}): the means cannot be compared with the published ones."
        if scores["partial"]
        else None
    )


def score_table(benchmark: Benchmark, scores: Scores) -> Table:
    two_class = ["F, two-class", "Published"] if benchmark.published_two_class else []
    columns = [
        "",
        "F, CDnet's rule",
        "F, paper's rule",
        "Published",
        *two_class,
        "Training s",
        "Masks s",
        "Published s",
    ]
    table = Table(*columns, title=benchmark.title, caption=partial_note(benchmark, scores), box=box.SIMPLE_HEAD)
    for name, row, published in _rows(benchmark, scores):
        cells = [name, _score(row, "f_measure"), _score(row, "f_measure_paper"), _published(published)]
        if two_class:
            cells += [_score(row, "f_measure_two_class"), _published(benchmark.published_two_class.get(name))]
        if seconds := row.get("seconds"):
            masks = seconds["infer"] + seconds.get("write", 0)
            paper = benchmark.published_seconds.get(name.strip(), ())
            cells += [f"{sum(seconds.values()) - masks:.0f}", f"{masks:.0f}", " + ".join(map(str, paper))]
        table.add_row(*cells)
    return table


def ablation_table(benchmark: Benchmark, rows: dict[str, Scores], published: dict[str, float]) -> Table:
    reference = next(iter(rows.values()))
    names = list(reference["videos"]) if len(reference["videos"]) <= 8 else []
    columns = ["", *names, "F, CDnet's rule", "F, paper's rule", "Change", "Published"]
    table = Table(*columns, title="Ablations", caption=partial_note(benchmark, reference), box=box.SIMPLE_HEAD)
    for name, scores in rows.items():
        if (overall := scores["averages"].get("overall")) and (base := reference["averages"].get("overall")):
            ours, theirs = overall["f_measure_paper"], base["f_measure_paper"]
            change = f"{ours / theirs - 1:+.1%}" if theirs else ""
            each = (f"{scores['videos'][v]['f_measure']:.3f}" if v in scores["videos"] else "" for v in names)
            means = _score(overall, "f_measure"), _score(overall, "f_measure_paper")
            table.add_row(name, *each, *means, change, _published(published.get(name)))
    return table
