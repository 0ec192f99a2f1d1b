"""Things in space: x runs to the right, y away from the camera, and z up. They give true shadows on the ground."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from scenes.canvas import Polygon, Rng, chance, log_uniform, rotation

Points = Float[np.ndarray, "point 3"]
BODY, GLASS, LAMP, TYRE, LOAD = range(5)
_TURN = np.linspace(0, 2 * np.pi, 10, endpoint=False)


class Outdoors(NamedTuple):
    """Where the camera and the sun stand."""

    elevation: float
    reach: Float[np.ndarray, "2"]
    """The shadow of a point 1 high falls this far from under it."""

    @classmethod
    def any(cls, rng: Rng) -> "Outdoors":
        return cls(rng.uniform(0.2, 0.9), rotation(rng.uniform(0, 7))[0] * log_uniform(rng, 0.35, 2.2))

    def seen(self, points: Points) -> Polygon:
        return points @ np.array([[1, 0], [0, -math.sin(self.elevation)], [0, -math.cos(self.elevation)]])

    def shadow(self, points: Points) -> Polygon:
        return self.seen(points @ np.array([[1, 0, 0], [0, 1, 0], [*self.reach, 0]]))

    def upright_shadow(self) -> Float[np.ndarray, "2 2"]:
        """From a flat figure to its shadow, which is as wide as the figure from whichever side the sun shines."""
        across = np.array([self.reach[1], -self.reach[0], 0]) / np.hypot(*self.reach)
        return self.shadow(np.array([across, [0, 0, -1 / math.cos(self.elevation)]]))


class Solid(NamedTuple):
    faces: list[tuple[Polygon, int, float]]
    """From back to front, each with its material and how squarely the sun meets it."""
    shadow: Polygon
    footprint: Polygon


def _ring(back: float, front: float, half: float, height: float, corner: float) -> Points:
    """A level rectangle with its corners cut."""
    xs = [front, front, front - corner, back + corner, back, back, back + corner, front - corner]
    ys = [corner - half, half - corner, half, half, half - corner, corner - half, -half, -half]
    return np.c_[xs, ys, np.full(8, height)]


def _patch(face: Points, left: float, right: float, low: float, high: float) -> Points:
    a, b, c, d = face
    corners = (left, low), (right, low), (right, high), (left, high)
    return np.array([(1 - v) * (a + u * (b - a)) + v * (d + u * (c - d)) for u, v in corners])


def _hull(points: Polygon) -> Polygon:
    return cv2.convexHull(points.astype(np.float32))[:, 0]


def car(rng: Rng, outdoors: Outdoors, heading: float) -> Solid:
    """A car, a van or a lorry, about 1 long."""
    is_van, half, floor = chance(rng, 0.25), rng.uniform(0.19, 0.24), rng.uniform(0.03, 0.065)
    waist = rng.uniform(0.18, 0.24)
    roof = waist + (rng.uniform(0.16, 0.3) if is_van else rng.uniform(0.1, 0.16))
    back, front = (-0.48, rng.uniform(0.3, 0.48)) if is_van else (rng.uniform(-0.47, -0.3), rng.uniform(0.18, 0.28))
    slope = rng.uniform(0, 0.05) if is_van else rng.uniform(0.08, 0.16)
    turn = np.eye(3)
    turn[:2, :2] = rotation(heading)
    rings = [
        _ring(-0.5, 0.5, half, floor, 0.05),
        _ring(-0.49, 0.48, half, waist, 0.07),
        _ring(back, front, half - 0.01, waist, 0.025),
        _ring(back + slope, front - slope, half - 0.01 - slope / 3, roof, 0.025),
    ]
    low, high, sill, top = (ring @ turn for ring in rings)
    wheels = [
        np.c_[x + 0.075 * np.cos(_TURN), np.full(10, y), 0.075 + 0.075 * np.sin(_TURN)]
        for x in (-0.3, 0.31)
        for y in (-half, half)
    ]
    sun = np.array([*-outdoors.reach, 1]) / math.hypot(*outdoors.reach, 1)
    eye = np.array([0, -math.cos(outdoors.elevation), math.sin(outdoors.elevation)])
    faces = [(_hull(outdoors.seen(np.r_[x, x * (1, 0.75, 1)] @ turn)), TYRE, 0.0) for x in wheels]
    for lower, upper in (low, high), (sill, top):
        paint = LOAD if lower is sill and is_van and chance(rng, 0.4) else BODY
        for i in range(8):
            face = np.array([lower[i], lower[(i + 1) % 8], upper[(i + 1) % 8], upper[i]])
            normal = np.cross(face[1] - face[0], face[3] - face[0])
            if normal @ eye <= 0:
                continue
            marks = [(face, paint)]
            if lower is sill and i % 2 == 0 and paint == BODY:
                spans = [(0.04, 0.96)] if i % 4 == 0 else [(0.04, 0.47), (0.53, 0.96)]
                marks += [(_patch(face, *span, 0.1 + 0.3 * is_van, 0.92), GLASS) for span in spans]
            elif lower is low and i % 4 == 0:
                marks.append((_patch(face, 0.25, 0.75, rng.uniform(0, 0.5), rng.uniform(0.55, 0.85)), TYRE))
                marks += [(_patch(face, *span, 0.55, 0.85), LAMP) for span in ((-0.05, 0.2), (0.8, 1.05))]
            elif lower is low and i % 4 == 2:
                marks += [(x @ turn, TYRE) for x in wheels[i == 2 :: 2]]
            light = max(float(normal @ sun / np.linalg.norm(normal)), 0)
            faces += [(outdoors.seen(points), material, light) for points, material in marks]
        faces.append((outdoors.seen(upper), paint, float(sun[2])))
    return Solid(faces, _hull(outdoors.shadow(np.r_[low, high, top])), outdoors.seen(low * (1, 1, 0)))
