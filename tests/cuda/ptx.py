"""Reads PTX for what the emulator cannot show: a block that may miss what another wrote in its launch."""

import re
from collections import defaultdict

from tests.emulator.build import parameters

_KERNEL = re.compile(r"\.entry (\w+)\((.*?)\n}\n", re.DOTALL)
_COPY = re.compile(r"\b(?:ld\.param|cvta|add|mov|selp|mad)\S*\s+(%rd\d+), (.*);")  # of an address
_READ_ONLY_LOAD = re.compile(r"ld\.global\.nc.*\[(%rd\d+)")
_FENCE = r"(?:membar\.gl|fence\.(?:sc|acq_rel)\.gpu)"
# Any other access to memory, or a barrier, ends the search for a fence.
_EVENT = re.compile(rf"\b({_FENCE}|ld\.volatile\S*32|(?:atom|red)\.\S*add\.u32|bar\.|ld\.global|st\.global)")


def stale_reads(code, assembly):
    """The faults of the kernels that run in phases, in words."""
    faults = set()
    for name, body in _KERNEL.findall(assembly):
        declared = [text.strip() for text in parameters(code, name)]
        if declared[0] == "u64* tallies" and "bar.sync" in body:  # an instance may leave a kernel empty
            faults |= {f"{name} {fault}" for fault in (*_cached(declared, body), *_unfenced(body))}
    return sorted(faults)


def _cached(declared, body):
    """No fence clears the read-only cache."""
    sources = defaultdict(set)
    for target, operands in _COPY.findall(body):
        sources[target].update(re.findall(r"%rd\d+|(?<=_param_)\d+", operands))
    reached, unseen = set(), set(_READ_ONLY_LOAD.findall(body))
    while unseen:
        reached |= unseen
        unseen = set().union(*(sources[register] for register in unseen)) - reached
    for at, text in enumerate(declared):
        if str(at) in reached and "*" in text and not text.startswith("const"):
            yield f"reads {text} through the read-only cache"


def _unfenced(body):
    """A wait is an atomic sum, and then a volatile load in a loop, whose first turn may stand apart."""
    events = []
    for event in _EVENT.findall(body):
        if not (event.startswith("ld.volatile") and events[-1:] == [event]):
            events.append(event)
    waits = [at for at, event in enumerate(events) if event.startswith("ld.volatile")]
    if not waits:
        yield "has no wait"
    for at in waits:
        if not re.match(_FENCE, events[at - 2]):
            yield "reports its tasks done with no fence before"
        if not re.match(_FENCE, events[at + 1]):
            yield "has no fence after its wait"
