"""Measures gpuspectral and its installed peers, and writes results.md and results.json."""

import argparse
import json
import math
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

import psutil

from gpuspectral.backends import DeviceError, select

from . import catalogue, machine, measure, tables
from .case import OURS, Case
from .cases import clustering

BUSY_PERCENT = 25


def positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"must be above 0, got {text}")
    return float(text)


def count(text: str) -> int:
    positive(text)
    return int(text)


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="CASE", help="or a group, a file, or a folder of labelled sets (quick)")
    add("--list", action="store_true", help="show the families of cases and the groups")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto")
    add("--peers", nargs="+", metavar="PEER", help="by name, or none (those that run on the same device)")
    add("--limit", type=positive, default=1800, metavar="S", help="seconds for a call of ours (%(default)s)")
    add("--peer-limit", type=positive, default=45, metavar="S", help="for a peer's call (%(default)s)")
    add("--budget", type=positive, default=math.inf, metavar="S", help="for all; the rest is skipped")
    add("--most-points", type=count, metavar="N", help="shrink larger cases to this, for a trial")
    add("-k", "--clusters", type=count, default=8, help="in your files (%(default)s)")
    add("--metric", choices=["euclidean", "cosine"], default="euclidean", help="of the labelled sets")
    add("--out", type=Path, default=Path("bench-results"), metavar="FOLDER", help="(%(default)s)")
    return parser


def choose(options: argparse.Namespace, device: str) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for word in options.words or ["quick"]:
        if word in catalogue.GROUPS or word in catalogue.checks.CHECKS or not Path(word).exists():
            cases |= {name: catalogue.case(name) for name in catalogue.names(word, options.most_points)}
        elif Path(word).is_dir():
            cases |= clustering.labelled_sets(Path(word).resolve(), options.metric)
        else:
            cases[Path(word).name] = clustering.own_file(Path(word).resolve(), options.clusters)
    if needy := [name for name, case in cases.items() if case.tools[0].device not in (None, "cpu", device)]:
        raise ValueError(f"a GPU is needed for {', '.join(needy)}")
    known = {"none", *(tool.name for case in cases.values() for tool in case.tools[1:])}
    if unknown := set(options.peers or ()) - known:
        raise ValueError(f"these cases have no peer {min(unknown)}; give any of {', '.join(sorted(known))}")
    return cases


def main(arguments: Sequence[str] | None = None) -> int:
    """Fails unless gpuspectral finished what this machine can run. A missed target is only reported."""
    options = (command := parser()).parse_intermixed_args(arguments)
    if options.list:
        listed = {"families": " ".join(catalogue.FAMILIES), "prefixes": " ".join(catalogue.PREFIXES)}
        print(*(f"{name}: {words}" for name, words in (listed | catalogue.GROUPS).items()), sep="\n\n")
        return 0
    try:
        device = "cpu" if select(options.device).device == "cpu" else "cuda"
        cases = choose(options, device)
        options.out.mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError, ImportError, zipfile.BadZipFile, DeviceError) as error:
        command.error(str(error))
    if (busy := psutil.cpu_percent(0.2)) > BUSY_PERCENT:
        print(f"Other programs keep the processor {busy:.0f}% busy, which distorts times", file=sys.stderr)

    described, records = machine.describe(device), []
    limits = measure.Limits(options.limit, options.peer_limit, options.budget)
    for record in measure.run(cases, device, options.peers, limits):
        records.append(record)
        print(tables.line(record), file=sys.stderr, flush=True)
        if record["tool"] == OURS and "traceback" in record:
            print(record["traceback"], file=sys.stderr)
        text = f"{machine.sentence(described)}\n\n{tables.document(records)}\n"
        (options.out / "results.md").write_text(text, "utf-8")  # each time: a run may be interrupted
        saved = json.dumps({"machine": described, "records": records}, indent=1)
        (options.out / "results.json").write_text(saved, "utf-8")
    print(text, end="")
    problems = [each.get("problem") or each.get("later") for each in records if each["tool"] == OURS]
    return int(any(problem and not problem.startswith("skipped: it needs") for problem in problems))


if __name__ == "__main__":
    sys.exit(main())
