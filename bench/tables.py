"""A run's records as Markdown."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from . import catalogue, targets
from .case import OURS, Record
from .cases.clustering import ACCURACY
from .cases.counts import COUNTS, SERIAL
from .markdown import MISSING, duration, figure, size, table

Results = dict[str, dict[str, Record]]  # by case, and then by tool
FORMATS = {"ARI": ".3f", "F1": ".3f", "recall": ".3f", "edges cut": ".2%", "largest": ".0%", "error": ".1e"}


def document(records: list[Record]) -> str:
    """Each library appears at its best settings. The JSON has all that were tried."""
    attempts: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        attempts[record["case"]][record["tool"]].append(record)
    results = {
        name: {tool: targets.best(each) for tool, each in tried.items()} for name, tried in attempts.items()
    }
    parts = []
    for topic in dict.fromkeys(record["topic"] for record in records):
        some = {name: tools for name, tools in results.items() if tools[OURS]["topic"] == topic}
        write = _counts if topic == COUNTS else _accuracies if topic.startswith(ACCURACY) else _times
        parts += [f"## {topic}", write(some), *_notes(some)]
    if rows := [(*row, "met" if met else "NOT MET") for *row, met in targets.verdicts(results)]:
        parts += ["## Targets", table(["Case", "Aim", "Measured", ""], rows, text=2)]
    troubled = (each for each in records if each.keys() & {"problem", "later"} and not each.get("outrun"))
    if unfinished := [f"- {line(record)}" for record in troubled]:
        parts += ["## Not finished", "\n".join(unfinished)]
    return "\n\n".join(parts)


def line(record: Record) -> str:
    result = record.get("problem") or f"{duration(record['seconds'])}  {_accuracy(record)}"
    return f"{record['case']}, {_tool(record)}: {result}" + f"; a repeat: {record.get('later')}" * (
        "later" in record
    )


def _tool(record: Record) -> str:
    settings = ", ".join(
        f"{name}={value}".removeprefix("eigen_solver=") for name, value in record["settings"].items()
    )
    return f"{record['tool']} ({settings})" if settings else record["tool"]


def _accuracy(record: Record) -> str:
    shown = {
        name: value for name, value in record.get("accuracy", {}).items() if name not in ("NMI", "accurate")
    }
    return ", ".join(f"{name} {value:{FORMATS.get(name, ',.6g')}}" for name, value in shown.items())


def _times(results: Results) -> str:
    rows = []
    for name, tools in results.items():
        for tool, record in tools.items():
            seconds, ours = record.get("seconds"), tools[OURS].get("seconds")
            time = duration(seconds) if seconds else record["problem"].partition(":")[0]
            ratio = f"{figure(seconds / ours)}×" if seconds and ours and tool != OURS else ""
            peak = record.get("host_bytes" if record["device"] == "cpu" else "device_bytes")
            rows.append(
                [f"`{name}`" * (tool == OURS), _tool(record), time, ratio, _accuracy(record), size(peak)]
            )
    return table(["Case", "Tool", "Time", "Times ours", "Accuracy", "Memory"], rows, text=2)


def _accuracies(results: Results) -> str:
    """A mean is given only for a tool that finished every set."""
    names = dict.fromkeys(tool for tools in results.values() for tool in tools)
    columns = {
        f"{measure}, {tool}": [
            tools.get(tool, {}).get("accuracy", {}).get(measure) for tools in results.values()
        ]
        for measure in ("ARI", "NMI")
        for tool in names
    }
    columns |= {
        f"Seconds, {tool}": [tools.get(tool, {}).get("seconds") for tools in results.values()]
        for tool in names
    }
    columns = {name: column for name, column in columns.items() if any(value is not None for value in column)}
    for column in columns.values():
        column.append(None if None in column else statistics.mean(column))
    sets = [*(name.rpartition(",")[0].partition("/")[2] for name in results), "Mean"]
    cells = (
        [MISSING if value is None else f"{value:.3f}" for value in column] for column in columns.values()
    )
    return table(["Set", *columns], zip(sets, *cells, strict=True))


def _counts(results: Results) -> str:
    rows = []
    for name, tools in results.items():
        if total := tools[OURS].get("counts", {}).get("all"):
            peak = f"{tools[OURS]['device_bytes'] / catalogue.points(name):,.0f}"
            counted = (total.get(what, 0) for what in ("launches", "phases", "waits"))
            serial = (f"{total[what]:,}" if what in total else MISSING for what in SERIAL)
            rows.append([f"`{name}`", *counted, size(total["bytes"]), peak, *serial, _accuracy(tools[OURS])])
    return table(
        [
            "Case",
            "Launches",
            "Phases",
            "Waits",
            "Bytes moved",
            "Peak bytes a point",
            *SERIAL.values(),
            "Accuracy",
        ],
        rows,
    )


def _notes(results: Results) -> Iterator[str]:
    for name, tools in results.items():
        ours = tools[OURS]
        if "text" in ours:
            yield f"`{name}`:\n\n{ours['text']}"
        elif "stages" in ours and (name in targets.GPU_SECONDS or "read" in ours["stages"]):
            yield (
                f"`{name}`: "
                + ", ".join(f"{stage} {duration(time)}" for stage, time in ours["stages"].items())
                + "."
            )
