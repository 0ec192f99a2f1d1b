"""`jbgs bench`."""

import argparse
import json
from collections.abc import Mapping
from typing import Any

from jbgs.bench import tables
from jbgs.bench.catalogue import AGREEMENT, Entry, catalogue, matching
from jbgs.bench.isolation import OUT_OF_MEMORY, OUT_OF_TIME
from jbgs.bench.suite import Suite
from jbgs.cli.console import print_table
from jbgs.cli.process import say
from jbgs.errors import InputError
from jbgs.evaluation.formats import FORMATS, Table
from jbgs.io.opening import open_clip

_OPTIONS = "size", "batch", "precision", "video", "large_video", "peers"
_CHECK_SECONDS = 590
_CHECK_PEERS = "PyTorch", "scikit-image", "GSOC", "MOG2"
"""The others take minutes to run or to compile."""


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _listing(rows: Mapping[str, Entry]) -> Table:
    def line(name: str, entry: Entry) -> list[str]:
        takes = " ".join(_flag(option) for option in _OPTIONS[:-1] if option in entry.measure.keywords)
        return [name, entry.text, "yes" * entry.quick, takes, " ".join(entry.measure.keywords.get("peers", ()))]

    return Table("", ("Row", "Measures", "Quick", "Takes", "Peers"), [line(*item) for item in rows.items()], [])


def _chosen(rows: Mapping[str, Entry], arguments: argparse.Namespace) -> list[str]:
    if arguments.rows:
        return matching(rows, arguments.rows)
    quick = [name for name, entry in rows.items() if entry.quick]
    if arguments.check:
        return list(dict.fromkeys([AGREEMENT, "segment_paper", *quick]))
    return quick if arguments.quick else list(rows)


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that were given. Bad files are refused here, and not after minutes of work."""
    for video in filter(None, (arguments.video, arguments.large_video)):
        open_clip(video).first  # noqa: B018
    for path in filter(None, (arguments.json, arguments.plot)):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{path}: must name a file in a folder that exists")
    return {name: value for name in _OPTIONS if (value := getattr(arguments, name)) is not None}


def run(arguments: argparse.Namespace) -> int:
    options, suite = _options(arguments), Suite(arguments.trace, _CHECK_SECONDS if arguments.check else None)
    rows = catalogue(suite.machine["backend"], suite.machine["devices"])
    names, records = _chosen(rows, arguments), []
    if arguments.list:
        print_table(_listing({name: rows[name] for name in names}))
        return 0
    for option in sorted(options.keys() - {"peers"} - {key for name in names for key in rows[name].measure.keywords}):
        say(f"{_flag(option)} applies to none of these rows; see --list")
    if arguments.check and arguments.peers is None:
        options["peers"] = _CHECK_PEERS
    try:
        for name in names:
            say(name)
            records.append(suite.record(name, rows[name].given(options)))
            if arguments.json:
                arguments.json.write_text(json.dumps(records, indent=1))
    except KeyboardInterrupt:
        say("interrupted")
    if records and arguments.check:
        print(FORMATS["markdown"][1](tables.table(records)), end="")
    elif records:
        print_table(tables.table(records))
    if records and arguments.plot:
        tables.plot(records, arguments.plot)
    if len(records) < len(names):
        return 130
    return int(any(record["error"] not in (None, OUT_OF_MEMORY, OUT_OF_TIME) for record in records))
