"""One-versus-rest classification by linear genetic programming.

It is the classifier of Ziegler and Banzhaf's meta-model (EuroGP 2003).
"""

import math
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from alfagent.policies.network import Doubles
from alfagent.runtime.jit import kernel

# Shape (LENGTH, 4). Each row is an instruction:
# register[target] = register[left] <operation> register[right].
type Program = NDArray[np.int64]

OPERATION, TARGET, LEFT, RIGHT = range(4)
ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM = range(N_OPERATIONS := 5)
N_WRITABLE = 3  # registers that start at 0. The first is the output; constants and features follow
CONSTANTS = (0.5, 1.0, 2.0, 4.0)
LIMIT = 1e6  # keeps every register finite

LENGTH, POPULATION, TOURNAMENTS = 12, 64, 600
CROSSOVER_PROBABILITY = 0.5
TRAINING_SHARE = 0.75


class LinearGP:
    """Evolves one program for each class, so the confidences need not add up to 1."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, features: Doubles, labels: NDArray[np.int64]) -> Self:
        rng = np.random.default_rng(self.random_state)
        # Rows 2i and 2i + 1 are one pair in both orders. Splitting them would leak into validation.
        pairs = rng.permutation(math.ceil(len(labels) / 2))
        order = np.argsort(pairs.repeat(2)[: len(labels)], kind="stable")
        n_training = 2 * math.ceil(TRAINING_SHARE * len(pairs))
        registers, labels = _registers(features[order]), labels[order]
        sizes = np.array([N_OPERATIONS, N_WRITABLE, len(registers), len(registers)])
        self._programs = []
        for label in np.unique(labels):
            programs = rng.integers(sizes, size=(POPULATION, LENGTH, len(sizes)))
            targets = (labels == label).astype(np.float64)
            self._programs.append(_evolve(programs, sizes, registers, targets, n_training, rng))
        return self

    def predict_proba(self, features: Doubles) -> Doubles:
        registers = _registers(features)
        return np.column_stack([run(program, registers) for program in self._programs])


def _registers(features: Doubles) -> Doubles:
    """Shape (n_registers, n_samples), from features of shape (n_samples, n_features)."""
    fixed = np.array([0.0] * N_WRITABLE + list(CONSTANTS))
    return np.ascontiguousarray(np.vstack([np.tile(fixed[:, None], len(features)), features.T]))


@kernel
def run(program: Program, registers: Doubles) -> Doubles:
    """The program's confidences, of shape (n_samples,). It overwrites the writable registers."""
    for register in range(N_WRITABLE):
        for i in range(registers.shape[1]):
            registers[register, i] = 0
    for line in program:
        operation = line[OPERATION]
        target, left, right = registers[line[TARGET]], registers[line[LEFT]], registers[line[RIGHT]]
        for i in range(len(target)):
            a, b = left[i], right[i]
            if operation == ADD:
                result = a + b
            elif operation == SUBTRACT:
                result = a - b
            elif operation == MULTIPLY:
                result = a * b
            elif operation == DIVIDE:
                result = a / b if b != 0 else a
            else:
                result = max(a, b)
            target[i] = min(max(result, -LIMIT), LIMIT)
    confidences = np.empty(registers.shape[1])
    for i in range(len(confidences)):
        confidences[i] = 0.5 + registers[0, i] / (2 + 2 * abs(registers[0, i]))
    return confidences


@kernel
def _errors(
    program: Program, registers: Doubles, targets: Doubles, n_training: int
) -> tuple[float, float]:
    """The sum of squared errors on the training set, and on all samples.

    This is the paper's equation 6 with each error squared, which rewards calibrated confidences.
    """
    confidences = run(program, registers)
    training = total = 0.0
    for i in range(len(targets)):
        total += (confidences[i] - targets[i]) ** 2
        if i < n_training:
            training = total
    return training, total


@kernel
def _evolve(
    programs: NDArray[np.int64],
    sizes: NDArray[np.int64],
    registers: Doubles,
    targets: Doubles,
    n_training: int,
    rng: Generator,
) -> Program:
    """Steady-state evolution on the training error. Returns the best program on all samples."""
    errors = np.empty(len(programs))
    best: Program = programs[0].copy()
    least = math.inf
    for turn in range(len(programs) + TOURNAMENTS):
        child = turn
        if turn >= len(programs):
            parent, child = _tournament(errors, rng)
            mate, _ = _tournament(errors, rng)
            _vary(programs[child], programs[parent], programs[mate], sizes, rng)
        errors[child], total = _errors(programs[child], registers, targets, n_training)
        if total < least:
            best, least = programs[child].copy(), total
    return best


@kernel
def _tournament(errors: Doubles, rng: Generator) -> tuple[int, int]:
    """The winner and the loser of a tournament of two random programs."""
    a = int(rng.random() * len(errors))
    b = (a + 1 + int(rng.random() * (len(errors) - 1))) % len(errors)
    return (a, b) if errors[a] <= errors[b] else (b, a)


@kernel
def _vary(
    child: Program, parent: Program, mate: Program, sizes: NDArray[np.int64], rng: Generator
) -> None:
    """One-point crossover, then a point mutation of one field of one instruction."""
    cut = int(rng.random() * LENGTH) if rng.random() < CROSSOVER_PROBABILITY else LENGTH
    for line in range(LENGTH):
        for field in range(len(sizes)):
            child[line, field] = parent[line, field] if line < cut else mate[line, field]
    line, field = int(rng.random() * LENGTH), int(rng.random() * len(sizes))
    child[line, field] = int(rng.random() * sizes[field])
