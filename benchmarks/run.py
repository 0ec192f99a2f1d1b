"""Times jbgs beside its peers, on the device that JAX uses. Each row runs in a process of its own."""

import argparse
import dataclasses
import json
import multiprocessing
import os
import platform
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import jax
from rich import box
from rich.table import Table

from jbgs.bench import aene_rows, command_rows, dfs_rows
from jbgs.bench.measuring import Row, machine_rates
from jbgs.cli.console import console
from jbgs.cli.process import say
from jbgs.runtime.devices import environment

T = TypeVar("T")
QVGA, PAPER_SCENE = (240, 320), (150, 150)


def _isolated(function: Callable[[], T]) -> T:
    """So that peaks of memory are a row's own, and this process never holds the accelerator."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function).result()


def _machine() -> dict[str, Any]:
    host = {"cores": os.cpu_count(), "machine": platform.machine(), "devices": jax.local_device_count()}
    return environment() | host | {"backend": jax.default_backend(), "rates": machine_rates()}


def _rows(machine: dict[str, Any], video: Path | None, quick: bool) -> dict[str, Callable[[], Row]]:
    cpu, step = machine["backend"] == "cpu", aene_rows.train_step
    # The whole paper recipe takes over an hour on a CPU.
    paper = (None, ["--recipe", "paper", "--steps", "2"], (), 64) if cpu else (video, ["--recipe", "paper"])
    rows: dict[str, Callable[[], Row]] = {
        "train_step_simple": partial(step, "simple", QVGA),
        "train_step_complex": partial(step, "complex", QVGA if cpu else (480, 704)),
        "infer": partial(aene_rows.inference, QVGA),
        "scoring": partial(aene_rows.scoring, QVGA),
        "tv_prox": partial(dfs_rows.tv_prox, PAPER_SCENE),
        "dfs_stream": partial(dfs_rows.stream, PAPER_SCENE, 300, peers=True),
        "dfs_adaptive": partial(dfs_rows.stream, PAPER_SCENE, 100, adaptive=True),
        "dfs_batch": partial(dfs_rows.stream, PAPER_SCENE, 25, 4 if cpu else 64),
        "segment_fast": partial(
            command_rows.segment, video, [], ["SuBSENSE", "GSOC", "MOG2", *["PAWCS"] * (not quick)]
        ),
        "segment_paper": partial(command_rows.segment, *paper),
    }
    if quick:
        return rows
    rows |= {
        "latency": partial(aene_rows.latency, QVGA),
        "latency_1080p": partial(aene_rows.latency, (1080, 1920)),
        "tv_prox_large": partial(dfs_rows.tv_prox, (1024, 1024)),
        "dfs_small": partial(dfs_rows.stream, (32, 32), 1000),
        "dfs_large": partial(dfs_rows.stream, (512, 512), 20, peers=True),
        "dfs_batch_small": partial(dfs_rows.stream, (32, 32), 100, 64),
    }
    for plan in ("simple", "complex"):
        for size, batch in (
            ((64, 64), 32),
            ((251, 203), 32),
            ((480, 704), 4 if cpu else 32),
            ((1080, 1920), 1 if cpu else 32),
        ):
            for precision in ("float32", "bfloat16"):
                name = f"train_step_{plan}_{size[1]}x{size[0]}_{precision}"
                rows[name] = partial(step, plan, size, batch, precision, peers=precision == "float32")
    shards = (n for n in (1, 2, 4, 8, 16, 32) if n <= machine["devices"] > 1)
    return rows | {f"train_step_on_{n}_devices": partial(step, "simple", QVGA, shards=n, peers=False) for n in shards}


def _record(name: str, row: Row, machine: dict[str, Any]) -> dict[str, Any]:
    peer, rates = next(iter(row.peers), None), machine["rates"]
    ideal = row.flops / rates[row.details["precision"]] if row.flops else (row.traffic_bytes or 0) / rates["bandwidth"]
    first = {"peer": peer, "peer_seconds": row.peers[peer] if peer else None}
    return {
        "name": name,
        **dataclasses.asdict(row),
        **first,
        "share_of_machine": ideal / row.seconds or None,
        **machine,
    }


def _table(records: list[dict[str, Any]]) -> Table:
    def show(value: float | None, form: str, scale: float = 1) -> str:
        return "" if value is None else format(value * scale, form)

    columns = "Row", "For one", "ms", "Spread", "Compile s", "Peak MB", "Of machine", "Times as fast as"
    table = Table(*columns, box=box.SIMPLE_HEAD, title=records[0]["device"])
    for row in records:
        peers = (f"{name}: " + (f"{s / row['seconds']:.2f}" if s else "absent") for name, s in row["peers"].items())
        time = (
            show(row["seconds"], ",.3f", 1e3),
            show(row["spread"], ".0%"),
            show(row["compile_seconds"], ".1f"),
        )
        room = show(row["peak_bytes"], ".0f", 1e-6), show(row["share_of_machine"], ".0%")
        table.add_row(row["name"], row["unit"], *time, *room, "\n".join(peers))
        for start in (start for start in ("cold", "warm") if start in row["details"]):
            run = row["details"][start]
            stages = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in run["stages"].items())
            table.add_row(f"  {start}", stages, show(run["seconds"], ",.3f", 1e3))
    return table


def _plot(records: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    ratios = {f"{r['name']} / {name}": s / r["seconds"] for r in records for name, s in r["peers"].items() if s}
    figure = Figure((9, 1.5 + 0.3 * len(ratios)), layout="constrained")
    axis = figure.subplots()
    axis.bar_label(axis.barh(list(ratios)[::-1], list(ratios.values())[::-1]), fmt="%.2f")
    axis.axvline(1, color="black")
    axis.set(xlabel="times as fast as the peer", title=f"jbgs on {records[0]['device']}")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the main rows only: under ten minutes on 2 cores")
    parser.add_argument("--rows", nargs="+", metavar="NAME", help="only these")
    parser.add_argument(
        "--video", type=Path, metavar="DIR", help="a CDnet video for the commands; default: a generated one"
    )
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="a bar chart of the ratios")
    arguments = parser.parse_args()
    # PyTorch shares the GPU, and a cached program would hide its compile time.
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    machine = _isolated(_machine)
    rows = _rows(machine, arguments.video, arguments.quick)
    if unknown := set(arguments.rows or ()) - rows.keys():
        parser.error(f"no such rows: {', '.join(unknown)}; there are {', '.join(rows)}")
    records = []
    for name in arguments.rows or rows:
        say(name)
        records.append(_record(name, _isolated(rows[name]), machine))
        if arguments.json:
            arguments.json.write_text(json.dumps(records, indent=1))
    console().print(_table(records))
    if arguments.plot:
        _plot(records, arguments.plot)


if __name__ == "__main__":
    main()
