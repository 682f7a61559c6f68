"""A planar quadruped, in place of the robot whose gait Ziegler and Banzhaf evolved.

The torso is a rigid body under gravity. Each leg has a hip and a knee, driven by servos of limited
speed, and is light enough to count as massless. The ground is a spring and a damper under each
foot, with Coulomb friction, so the robot moves only by pushing on it and can slip, hop and fall.
The return is the distance covered in centimetres. Units are otherwise SI.
"""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from alfagent.runtime.jit import kernel

type Doubles = NDArray[np.float64]

GRAVITY, MASS, INERTIA = 9.81, 1.6, 0.012
HIPS = (0.1, 0.1, -0.1, -0.1)  # ahead of the centre of mass
SEGMENT = 0.07  # the length of a thigh and of a shank
REST, SWING = (0.5, -1.0), (0.7, 0.8)  # of hip and knee: the middle of the range, and half of it
SERVO_GAIN, SERVO_SPEED = 30.0, 5.0
STIFFNESS, DAMPING, FRICTION = 1500.0, 20.0, 0.8
GRIP = 40.0  # for each m/s of slip, up to the cone of friction
STANDING, LOWEST, STEEPEST = 0.12, 0.05, 0.7  # it has fallen beyond the last two
DT, SUBSTEPS, STEPS, CLOCK_HZ = 0.0025, 20, 400, 2.0  # twenty seconds, under control at 20 Hz

X, Y, PITCH, VX, VY, SPIN, TIME, JOINTS = range(8)  # the state; two angles a leg come last
N_LEGS = len(HIPS)
N_SENSES = 6 + N_LEGS


class Walker(gym.Env[Doubles, Doubles]):
    """Senses a clock, the torso's pitch, height and speeds, and which feet touch the ground."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (N_SENSES,), np.float64)
        self.action_space = gym.spaces.Box(-1.0, 1.0, (2 * N_LEGS,), np.float64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Doubles, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = np.array([0, STANDING, 0, 0, 0, 0, 0, *REST * N_LEGS], np.float64)
        self._steps, senses = 0, np.empty(N_SENSES)
        _advance(self.state, np.zeros(2 * N_LEGS), senses)
        return senses, {}

    def step(self, action: Doubles) -> tuple[Doubles, float, bool, bool, dict[str, Any]]:
        senses = np.empty(N_SENSES)
        distance, has_fallen = _advance(self.state, action, senses)
        self._steps += 1
        return senses, 100 * distance, has_fallen, self._steps >= STEPS, {}


@kernel
def _advance(state: Doubles, action: Doubles, senses: Doubles) -> tuple[float, bool]:
    """One control step by semi-implicit Euler: the distance gained, and whether it has fallen."""
    start = state[X]
    for _ in range(SUBSTEPS):
        force_x, force_y, torque = 0.0, -MASS * GRAVITY, 0.0
        for leg in range(N_LEGS):
            x, y, speed_x, speed_y = _move_foot(state, action, leg)
            depth = -(state[Y] + y)
            normal = max(0.0, STIFFNESS * depth - DAMPING * speed_y) if depth > 0 else 0.0
            traction = min(max(-GRIP * speed_x, -FRICTION * normal), FRICTION * normal)
            force_x, force_y = force_x + traction, force_y + normal
            torque += x * normal - y * traction
            senses[N_SENSES - N_LEGS + leg] = normal > 0
        state[VX] += DT * force_x / MASS
        state[VY] += DT * force_y / MASS
        state[SPIN] += DT * torque / INERTIA
        for axis in range(3):
            state[X + axis] += DT * state[VX + axis]
        state[TIME] += DT
    phase = 2 * math.pi * CLOCK_HZ * state[TIME]
    senses[0], senses[1] = math.sin(phase), math.cos(phase)
    senses[2], senses[3], senses[4], senses[5] = state[PITCH], state[Y], state[VX], state[SPIN]
    return state[X] - start, state[Y] < LOWEST or abs(state[PITCH]) > STEEPEST


@kernel
def _move_foot(state: Doubles, action: Doubles, leg: int) -> tuple[float, float, float, float]:
    """Turn a leg's servos. Returns the foot's offset from the torso, and its speed over ground."""
    angle, turning = state[PITCH], state[SPIN]
    x, y = HIPS[leg] * math.cos(angle), HIPS[leg] * math.sin(angle)
    speed_x, speed_y = state[VX] - turning * y, state[VY] + turning * x
    for part in range(2):
        joint = 2 * leg + part
        error = REST[part] + SWING[part] * action[joint] - state[JOINTS + joint]
        rate = min(max(SERVO_GAIN * error, -SERVO_SPEED), SERVO_SPEED)
        state[JOINTS + joint] += DT * rate
        angle, turning = angle + state[JOINTS + joint], turning + rate
        along_x, along_y = SEGMENT * math.sin(angle), -SEGMENT * math.cos(angle)
        x, y = x + along_x, y + along_y
        speed_x, speed_y = speed_x - turning * along_y, speed_y + turning * along_x
    return x, y, speed_x, speed_y
