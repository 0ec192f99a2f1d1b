"""The suite's records as a table and as a chart."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jbgs.bench.suite import Record
from jbgs.evaluation.formats import Table

_HEADER = "Row", "For one", "ms", "Frames/s", "Spread", "Compile s", "Peak MB", "Of machine", "Times as fast as"


def _show(value: float | None, form: str, scale: float = 1) -> str:
    return "" if value is None else format(value * scale, form)


def _times(seconds: float | None, frames: int | None) -> tuple[str, str]:
    return _show(seconds, ",.3f", 1e3), _show(frames / seconds if frames and seconds else None, ",.1f")


def _ratios(seconds: float, peers: Mapping[str, float | None], errors: Mapping[str, str]) -> str:
    cells = (f"{name}: " + (f"{x / seconds:.2f}" if x else errors.get(name, "absent")) for name, x in peers.items())
    return "; ".join(cells)


def _lines(row: Record) -> Iterator[list[str]]:
    """A row, and below it those parts of its details that have a time or a note."""
    what = "; ".join(filter(None, [row["unit"], row["error"]]))
    figures = _show(row["spread"], ".0%"), _show(row["compile_seconds"], ".1f"), _show(row["peak_bytes"], ".0f", 1e-6)
    ratios = _ratios(row["seconds"], row["peers"], row["peer_errors"])
    times = _times(row["seconds"], row["frames"])
    yield [row["name"], what, *times, *figures, _show(row["share_of_machine"], ".0%"), ratios]
    for name, part in row["details"].items():
        if isinstance(part, dict):
            stages = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in part.get("stages", {}).items())
            peers = (part.get("peers") or row["peers"]) if stages else {}
            ratios = _ratios(part.get("seconds", 0), peers, row["peer_errors"])
            times, peak = _times(part.get("seconds"), row["frames"]), _show(part.get("peak_bytes"), ".0f", 1e-6)
            yield [f"  {name}", part.get("note", stages), *times, "", "", peak, "", ratios]


def table(records: Sequence[Record]) -> Table:
    machine = records[-1]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    note = (
        f"{machine['devices']} × {machine['device']}; {machine['machine']} with {machine['cores']} cores; {versions}."
    )
    if rates := machine["rates"]:
        products = (f"{x / 1e9:,.0f} GFLOP/s in {name}" for name, x in rates.items() if name != "bandwidth")
        note += f" Measured: {', '.join(products)}, {rates['bandwidth'] / 1e9:,.0f} GB/s."
    return Table(machine["device"], _HEADER, [line for row in records for line in _lines(row)], records, note)


def plot(records: Sequence[Record], path: Path) -> None:
    from matplotlib.figure import Figure

    ratios = {f"{r['name']} / {name}": s / r["seconds"] for r in records for name, s in r["peers"].items() if s}
    figure = Figure((9, 1.5 + 0.3 * len(ratios)), layout="constrained")
    axis = figure.subplots()
    axis.bar_label(axis.barh(list(ratios)[::-1], list(ratios.values())[::-1]), fmt="%.2f")
    axis.axvline(1, color="black")
    axis.set(xlabel="times as fast as the peer", title=f"jbgs on {records[0]['device']}")
    figure.savefig(path)
