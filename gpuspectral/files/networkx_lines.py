"""The edge lists that NetworkX writes by default: two nodes, then a dictionary such as ``{'weight': 4}``."""

import re

import numpy as np

from .cloud import Cloud
from .rows import Lines

_EDGE = re.compile(r"([^\s,]+)[\s,]([^\s,]+)[\s,]\{(?:.*?'weight': (?:np\.\w+\()?([-+.\deE]+))?.*\}\s*")


def are_in(sample: list[str]) -> bool:
    edges = [line for line in sample if not _is_skipped(line)]
    return bool(edges) and all(map(_EDGE.fullmatch, edges))


def read(lines: Lines) -> Cloud:
    edges, numbers = [], []
    for number, line in enumerate(lines.onward(), 1):
        if edge := _EDGE.fullmatch(line):
            edges.append(edge.groups("1"))
            numbers.append(number)
        elif not _is_skipped(line):
            raise ValueError(f"line {number} is not two nodes and a dictionary: {line[:60]!r}")
    table = np.array(edges, object)
    ends = table[:, :2]
    if all(node.isdecimal() and str(int(node)) == node and int(node) < 2**63 for node in set(ends.flat)):
        ends = ends.astype(np.int64)
    fields = {"source": ends[:, 0], "target": ends[:, 1], "weight": table[:, 2].astype(np.float64)}
    return Cloud(fields, lines=np.array(numbers))


def _is_skipped(line: str) -> bool:
    return line.isspace() or line.startswith("#")
