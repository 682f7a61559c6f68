"""Cut the discovered code into regions, each of which becomes one native function.

A region has one entry and no loop but back to that entry. Its longest path is therefore known,
and one look at the cycle budget on the way in covers all of it.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from alfagent.nes.bus import SPRITE_DMA_PORT
from alfagent.nes.cpu import take_branch
from alfagent.nes.discovery import Instruction, Program
from alfagent.nes.opcodes import Mode
from alfagent.nes.ppu import STATUS_PORT, VBLANK_FLAG

# Subroutines of up to this many instructions are copied into their callers.
_INLINE_LIMIT = 50


class Site(NamedTuple):
    """An instruction, and the return addresses of the inlined calls that this copy is inside."""

    address: int
    returns: tuple[int, ...] = ()


@dataclass(frozen=True)
class Step:
    instruction: Instruction
    successors: tuple[Site, ...]


@dataclass(frozen=True)
class WaitLoop:
    last: Instruction
    cycles: int  # of one turn
    polls: bool  # whether it watches the PPU's flags, or else waits for an NMI


@dataclass(frozen=True)
class Region:
    entry: Site
    steps: dict[Site, Step]  # each before its successors

    def budget_checks(self) -> dict[Site, int]:
        """Where to look at the budget, and the most cycles that the rest of the region can take.

        A sprite DMA is long and most stores that could start one never do, so it is not allowed
        for in advance. The budget is looked at again after them.
        """
        remaining: dict[Site, int] = {}
        checked = {self.entry}
        for site, step in reversed(self.steps.items()):
            onward = max((remaining.get(successor, 0) for successor in step.successors), default=0)
            remaining[site] = _worst_case_cycles(step.instruction) + onward
            if _may_start_dma(step.instruction):
                checked.update(step.successors)
        return {site: cycles for site, cycles in remaining.items() if site in checked}

    def wait_loop(self) -> WaitLoop | None:
        """The loop that the region opens with, if only the PPU can bring it to an end."""
        start = self.entry.address
        turn = [step.instruction for step in islice(self.steps.values(), 3)]
        match [(each.opcode.operation, each.opcode.mode, each.operand) for each in turn]:
            case [("JMP", Mode.ABSOLUTE, target)] if target == start:
                pass
            case [
                ("LDA", Mode.ABSOLUTE, port),
                ("AND", Mode.IMMEDIATE, flags),
                (_, Mode.RELATIVE, _),
            ]:
                # Reading the vblank flag clears it, so those turns are not all alike.
                if port != STATUS_PORT or flags & VBLANK_FLAG or turn[-1].targets[0] != start:
                    return None
            case _:
                return None
        return WaitLoop(turn[-1], sum(map(_worst_case_cycles, turn)), polls=len(turn) > 1)


def find_regions(program: Program) -> list[Region]:
    steps, entries = _Flow(program).walk()
    owners_of_predecessors = defaultdict[Site, set[Site]](set)
    regions: dict[Site, Region] = {}
    for site, step in steps.items():
        owners = owners_of_predecessors[site]
        owner = site if site in entries or len(owners) != 1 else owners.pop()
        regions.setdefault(owner, Region(owner, {})).steps[site] = step
        for successor in step.successors:
            owners_of_predecessors[successor].add(owner)
    # In the ROM's order, which keeps related code close together in the host's caches.
    return sorted(regions.values(), key=lambda region: region.entry)


class _Flow:
    """The control-flow graph, with small subroutines inlined."""

    def __init__(self, program: Program) -> None:
        self.instructions = program.instructions
        self.roots = [Site(address) for address in sorted(program.entries)]
        self.sizes: dict[int, int] = {}

    def walk(self) -> tuple[dict[Site, Step], set[Site]]:
        """All steps in reverse postorder, and the sites that must start a region."""
        entries = set(self.roots)
        open_steps: dict[Site, Step] = {}
        finished: dict[Site, Step] = {}
        for root in self.roots:  # The list grows as calls are met.
            stack = [(root, False)]
            while stack:
                site, leaving = stack.pop()
                if leaving:
                    finished[site] = open_steps.pop(site)
                elif site in open_steps:
                    entries.add(site)  # the head of a loop
                elif site not in finished and site.address in self.instructions:
                    open_steps[site] = step = self._step(site)
                    stack.append((site, True))
                    stack.extend((successor, False) for successor in step.successors)
        return dict(reversed(finished.items())), entries | set(self.roots)

    def _step(self, site: Site) -> Step:
        instruction, returns = self.instructions[site.address], site.returns
        if instruction.opcode.operation == "RTS" and returns:
            return Step(instruction, (Site(returns[-1], returns[:-1]),))
        if instruction.is_call and self._inlined_size(instruction.operand) <= _INLINE_LIMIT:
            returns = (*returns, instruction.following)
        elif instruction.is_call:
            self.roots += [Site(instruction.operand), Site(instruction.following)]
        return Step(instruction, tuple(Site(target, returns) for target in instruction.targets))

    def _inlined_size(self, routine: int) -> int:
        """How many instructions a copy would take; over the limit if it may loop."""
        if routine not in self.sizes:
            self.sizes[routine] = _INLINE_LIMIT + 1  # which is what recursion will find
            self.sizes[routine] = self._measure(routine)
        return self.sizes[routine]

    def _measure(self, routine: int) -> int:
        size, seen, pending = 0, set(), {routine}
        while pending and size <= _INLINE_LIMIT:
            # Lowest address first, so that only a backward jump can meet an address again.
            address = min(pending)
            pending.remove(address)
            if address in seen or address not in self.instructions:
                return _INLINE_LIMIT + 1
            seen.add(address)
            instruction = self.instructions[address]
            size += 1
            if instruction.is_call:
                size += self._inlined_size(instruction.operand)
                pending.add(instruction.following)
            else:
                pending.update(instruction.targets)
        return size


def _worst_case_cycles(instruction: Instruction) -> int:
    opcode = instruction.opcode
    if opcode.mode is Mode.RELATIVE:
        return opcode.cycles + take_branch(instruction.following, instruction.operand)[1]
    return opcode.cycles + opcode.pays_for_crossing


def _may_start_dma(instruction: Instruction) -> bool:
    if not instruction.opcode.writes:
        return False
    match instruction.opcode.mode:
        case Mode.INDIRECT_X | Mode.INDIRECT_Y:
            return True
        case Mode.ABSOLUTE_X | Mode.ABSOLUTE_Y:
            return 0 <= SPRITE_DMA_PORT - instruction.operand <= 0xFF
        case _:
            return instruction.operand == SPRITE_DMA_PORT
