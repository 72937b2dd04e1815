"""Follow one corridor from a seed, by a beam search over place and heading."""

import numba
import numpy as np
from numpy.typing import NDArray

# Lengths are in cells. A step may turn by one heading.
STEP = 2.0
MAX_STEPS = 400
BEAM = 24
# A path may not come back to where the search was this many steps before.
LOOP_STEPS = 12
FREE = -1
# How a path ends.
FADED, MET, LEFT = 0, 1, 2


@numba.njit(nogil=True, cache=True)
def follow(
    evidence: NDArray[np.float32],
    claims: NDArray[np.int32],
    visits: NDArray[np.int64],
    clock: int,
    start: complex,
    heading: int,
    turn_cost: float,
    patience: float,
    reward: float,
    exit_reward: float,
    memory: float,
    path: NDArray[np.complex128],
) -> tuple[int, int]:
    """Write the best path from `start` into `path`; return its steps and whether it met a claim.

    A path's score is the evidence under it, less its turns, plus `reward` if it ends on a claimed
    cell. The search gives up `patience` below its best score. `visits` is scratch space, reused
    by giving each call a `clock` at least `MAX_STEPS` later than the last.
    """
    axes, rows, columns = evidence.shape
    places = np.empty((MAX_STEPS, BEAM), np.complex128)
    states = np.empty((MAX_STEPS, BEAM, 2), np.int64)  # heading and parent
    scores = np.empty((MAX_STEPS, BEAM), np.float64)
    bends = np.zeros((MAX_STEPS, BEAM), np.float64)
    places[0, 0], states[0, 0, 0], scores[0, 0] = start, heading, 0.0
    best, best_step, best_slot, best_met = 0.0, 0, 0, FADED
    alive = 1
    for step in range(1, MAX_STEPS):
        parents, alive = alive, 0
        for option in range(3 * parents):
            parent, turn = option // 3, option % 3 - 1
            if scores[step - 1, parent] < best - patience:
                continue
            way = (states[step - 1, parent, 0] + turn) % (2 * axes)
            angle = np.pi * way / axes
            place = places[step - 1, parent] + STEP * complex(np.cos(angle), np.sin(angle))
            if not (0 <= place.real < rows and 0 <= place.imag < columns):
                if scores[step - 1, parent] + exit_reward > best:
                    best, best_step, best_slot, best_met = (
                        scores[step - 1, parent] + exit_reward,
                        step - 1,
                        parent,
                        LEFT,
                    )
                continue
            i, j = int(place.real), int(place.imag)
            if visits[i, j] < clock:
                visits[i, j] = clock + step
            elif visits[i, j] < clock + step - LOOP_STEPS:
                continue
            bend = memory * bends[step - 1, parent] + turn
            score = scores[step - 1, parent] - turn_cost * abs(turn) * max(1.0, bend * bend)
            if claims[i, j] != FREE:
                if score + reward > best:
                    best, best_step, best_slot, best_met = score + reward, step - 1, parent, MET
                continue
            score += STEP * evidence[way % axes, i, j]
            # Compete with a path in the same state or, in a full beam, with the worst.
            slot, worst = alive, 0
            for other in range(alive):
                apart = places[step, other] - place
                if states[step, other, 0] == way and apart.real**2 + apart.imag**2 < 0.5:
                    slot = other
                if scores[step, other] < scores[step, worst]:
                    worst = other
            if slot == BEAM:
                slot = worst
            if slot == alive:
                alive += 1
            elif score <= scores[step, slot]:
                continue
            places[step, slot], scores[step, slot], bends[step, slot] = place, score, bend
            states[step, slot, 0], states[step, slot, 1] = way, parent
        for slot in range(alive):
            if scores[step, slot] > best:
                best, best_step, best_slot, best_met = scores[step, slot], step, slot, FADED
        if alive == 0:
            break
    for step in range(best_step, -1, -1):
        path[step] = places[step, best_slot]
        best_slot = states[step, best_slot, 1]
    return best_step, best_met
