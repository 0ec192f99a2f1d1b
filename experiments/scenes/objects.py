"""Figures placed in a scene and painted, with their shadows and reflections."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from scenes import figures, solids, surfaces
from scenes.canvas import (
    HEIGHT,
    WIDTH,
    Colour,
    Image,
    Plane,
    Polygon,
    Rng,
    X,
    Y,
    blur,
    chance,
    colour,
    displace,
    draw,
    field,
    fractal,
    log_uniform,
    outline,
    region,
    rotation,
    spread,
)
from scenes.shadows import Shade

_FEET = np.array([[-0.16, -0.03], [0.16, -0.03], [0.16, 0.03], [-0.16, 0.03]])
_HULL = np.array([[-1, -1.1], [0, -0.9], [1, -1.1], [0.85, 0], [-0.85, 0]])


class Placed(NamedTuple):
    parts: list[tuple[Polygon, Colour]]
    """Around the foot, as the next two are."""
    shadow: list[Polygon]
    footprint: Polygon
    foot: np.ndarray
    size: float


class Layer(NamedTuple):
    colours: Image
    """Times `alpha`."""
    alpha: Plane

    def over(self, image: Image, opacity: float = 1.0) -> Image:
        return image * spread(1 - opacity * self.alpha) + opacity * self.colours


def _shape(rng: Rng) -> figures.Figure:
    """A rectangle or an ellipse."""
    angles = (np.arange(corners := rng.choice([4, 24])) + 0.5) * 2 * np.pi / corners
    return [(np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(0.2, 0.5, 2) - (0, 0.4), 0)]


@dataclasses.dataclass
class Crowd:
    """The objects of one scene, which share a kind, a size and the light."""

    rng: Rng
    still: Image
    warm: bool
    """Objects are brighter than the scene, as in thermal footage."""
    afloat: bool
    in_arena: bool
    """Objects are dark animals, seen from above in even light."""
    in_street: bool
    """Objects are mostly people or cars of a fair size, with shadows."""
    crisp: bool
    """No pixel is covered only in part, as in computer graphics."""
    diagram: bool
    """Objects are plain shapes of one colour."""
    is_fine: bool
    """Adds what is easily taken for its opposite: shoes, hulls, rough shadows and light thrown on the scene."""

    def __post_init__(self) -> None:
        rng = self.rng
        self.kind = figures.animal if self.in_arena and chance(rng, 0.85) else self._any_kind()
        self.size = log_uniform(rng, 3, 14) if self.kind is figures.speck else log_uniform(rng, 9, 280)
        self.size = min(self.size, rng.uniform(25, 110)) if self.in_arena or self.diagram else self.size
        self.count = log_uniform(rng, 0.7, 1.5 + 100 / (self.size + 10))
        if self.in_street:
            self.kind, self.size = (figures.person if chance(rng, 0.55) else figures.vehicle), log_uniform(rng, 22, 130)
            self.count = rng.uniform(0.7, 2) * (1 + 70 / self.size)
        self.camouflage, self.darkness = rng.choice([0.05, 0.2, 0.4]), rng.choice([0.05, 0.25, 0.6])
        self.is_faint = self.size < 30 and chance(rng, 0.25) and not self.in_street
        self.skins = [surfaces.photograph(rng), surfaces.built(rng)]
        self.outdoors, self.road, self.shade = solids.Outdoors.any(rng), rng.uniform(0, 7), None
        if (
            chance(rng, 0.2 if self.afloat or self.in_arena or self.diagram else 0.75 + 0.2 * self.in_street)
            and self.size > 7
            and not self.warm
        ):
            is_hard = chance(rng, 0.7 if self.kind is figures.vehicle else 0.45) and not self.in_arena
            self.shade = Shade(rng, self.size, is_hard, self.in_arena, self.crisp, self.is_fine)
        # A shadow lies on the ground from the foot, or beside the figure, as on a wall or from above.
        self.beside = rng.normal((0, 0.05), 0.22) if chance(rng, 0.2 if self.kind is figures.person else 0.6) else None
        self.gloss = rng.uniform(0.1, 0.7 if self.afloat else 0.35) * chance(rng, 0.7 if self.afloat else 0.18)
        if self.is_fine and self.afloat:
            self.gloss, self.camouflage = self.gloss / 2, self.camouflage / 3
        self.mirror = rng.uniform(0.3, 1) if self.afloat else 1
        self.is_plain = self.is_faint or self.in_arena or self.diagram
        self.in_view = 1 - region(rng) if chance(rng, 0.12) and not self.is_plain else np.ones_like(X)
        self.is_glass = not self.afloat and chance(rng, 0.3)

    def _any_kind(self) -> Callable[[Rng], figures.Figure]:
        return list(figures.KINDS)[self.rng.choice(len(figures.KINDS), p=list(figures.KINDS.values()))]

    def _paint(self, behind: Colour) -> Colour:
        rng = self.rng
        if self.warm:
            return (behind.mean() + rng.uniform(-0.03, 0.5) + np.zeros(3)).clip(0, 1)
        if self.in_arena and chance(rng, 0.8):
            return behind * rng.uniform(0.08, 0.75) * np.exp(rng.normal(0, 0.05, 3))
        if self.is_faint:
            return (behind * np.exp(rng.choice([-1, -1, 1]) * rng.uniform(0.12, 0.6)) + rng.uniform(0, 0.03)).clip(0, 1)
        if chance(rng, self.camouflage):
            return (behind * np.exp(rng.normal(0, 0.22) + rng.normal(0, 0.05, 3))).clip(0, 1)
        if chance(rng, self.darkness):
            return log_uniform(rng, 0.02, 0.2) * np.exp(rng.normal(0, 0.15, 3))
        return rng.random(3) if chance(rng, 0.7 if self.diagram else 0.08) else colour(rng, 0.25)

    def _car(self, paints: list[Colour], foot: np.ndarray, size: float) -> Placed:
        rng = self.rng
        solid = solids.car(rng, self.outdoors, self.road + np.pi * rng.integers(2) + rng.normal(0, 0.1))
        paints[solids.BODY] = paints[0] if chance(rng, 0.7) else np.full(3, rng.uniform(0.6, 1.1))
        paints[solids.TYRE] = np.full(3, rng.uniform(0.02, 0.14))
        paints[solids.GLASS] = log_uniform(rng, 0.04, 0.7) * np.exp(rng.normal((-0.05, 0, 0.08), 0.04))
        ambient = rng.uniform(0.35, 0.85)
        parts = [
            (size * polygon, (paints[i] * (ambient + 1.4 * (1 - ambient) * sun) * rng.lognormal(0, 0.12)).clip(0, 1))
            for polygon, i, sun in solid.faces
        ]
        return Placed(parts, [size * solid.shadow], size * solid.footprint, foot, size)

    def _below(self, kind: object, parts: list[tuple[Polygon, Colour]], size: float) -> list[tuple[Polygon, Colour]]:
        """The hull that a figure sits in, or its shoes."""
        rng = self.rng
        if self.afloat and chance(rng, 0.35):
            return [(_HULL * size * (rng.uniform(0.5, 2), rng.uniform(0.2, 0.5)), colour(rng, 0.5))]
        if kind is not figures.person:
            return []
        paint = np.full(3, log_uniform(rng, 0.03, 0.3)) if chance(rng, 0.7) else colour(rng)
        ankles = (leg[leg[:, 1].argmax()] + size * rng.normal(0, 0.015, 2) for leg, _ in parts[:2])
        return [(outline(rng, 8, 0.15) * size * (rng.uniform(0.08, 0.17), 0.08) + x, paint) for x in ankles]

    def place(self) -> Placed:
        rng, size = self.rng, self.size * np.exp(self.rng.normal(0, 0.25))
        kind = self.kind if chance(rng, 0.8) else self._any_kind()
        centre = rng.random(2) * (WIDTH + 0.4 * size, HEIGHT + 0.4 * size) - 0.2 * size
        behind = self.still[int(centre[1].clip(0, HEIGHT - 1)), int(centre[0].clip(0, WIDTH - 1))]
        paints = [self._paint(behind) for _ in range(figures.COLOURS)]
        if chance(rng, 0.2):
            paints = [(paints[0] * np.exp(rng.normal(0, 0.15))).clip(0, 1) for _ in paints]
        if self.in_arena:
            paints = [paints[0] + (behind - paints[0]) * rng.uniform(0, 0.2 * i) for i in range(figures.COLOURS)]
        if kind is figures.vehicle and chance(rng, 0.8) and not (self.warm or self.is_faint or self.diagram):
            return self._car(paints, centre + np.array([0, 0.15 * size]), size)
        turn = rotation(rng.normal(0, 0.1) * (not self.diagram)) * size
        parts = [(polygon @ turn, paints[i]) for polygon, i in (_shape if self.diagram else kind)(rng)]
        parts += self._below(kind, parts, size) if self.is_fine and not self.is_plain else []
        matrix = self.outdoors.upright_shadow()
        shadow = [x @ matrix if self.beside is None else x + size * self.beside for x, _ in parts]
        return Placed(parts, shadow, size * _FEET * (self.beside is None), centre + np.array([0, 0.4 * size]), size)

    def sample(self) -> list[Placed]:
        return [self.place() for _ in range(max(self.rng.poisson(self.count), 1))]

    def layer(self, objects: list[Placed]) -> Layer:
        """Painted, with folds or a pattern, and perhaps blurred by speed or by being too near."""
        rng = self.rng
        drawn = draw([(polygon + x.foot, (*paint, 1)) for x in objects for polygon, paint in x.parts], 4)
        colours, alpha = np.ascontiguousarray(drawn[..., :3]), np.ascontiguousarray(drawn[..., 3])
        folds = log_uniform(rng, 0.01, 0.1 if self.is_faint else 0.3) * fractal(
            rng, 3 + self.size * rng.uniform(0.05, 0.4)
        )
        relief = cv2.Sobel(blur(alpha, 0.5 + self.size / 40), -1, *rng.permutation(2).tolist()) * (0.5 + self.size / 40)
        colours *= spread(np.exp((folds + rng.normal(0, 0.1) * relief) * (not self.diagram)))
        if chance(rng, 0.85 if self.in_street else 0.4) and not self.is_plain:
            # Seams, creases and glints, which no shadow has.
            lines = np.exp(
                -((field(rng, 2 + self.size * rng.uniform(0.03, 0.15), log_uniform(rng, 0.4, 4)) / 0.3) ** 2)
            )
            glints = (fractal(rng, 2 + self.size * rng.uniform(0.02, 0.1), log_uniform(rng, 1, 3)) - 0.6).clip(0)
            shine = log_uniform(rng, 0.05, 0.5) if self.kind is figures.vehicle else log_uniform(rng, 0.01, 0.1)
            colours = colours * spread(1 - rng.uniform(0, 0.5) * lines) + spread(shine * glints * alpha)
        if chance(rng, 0.2) and not self.is_plain:
            skin = np.roll(self.skins[rng.integers(2)], rng.integers(HEIGHT, size=2).tolist(), (0, 1))
            colours += rng.uniform(0.1, 0.9) * (skin * spread(alpha) - colours)
        if self.crisp:
            colours, alpha = colours * spread((alpha > 0.4) / alpha.clip(0.4)), (alpha > 0.4).astype(np.float32)
        elif chance(rng, 0.4 if self.in_arena else 0.2):
            reach = min(self.size / 15, 1.5 if self.in_arena else 4) * rng.random()
            sigmas = {"sigmaX": 0.3 + reach, "sigmaY": 0.3 + reach * rng.integers(2)}
            colours, alpha = (cv2.GaussianBlur(x, (0, 0), **sigmas) for x in (colours, alpha))
        return Layer(colours * spread(self.in_view), alpha * self.in_view)

    def shadows(self, objects: list[Placed]) -> Image:
        """The share of the light that reaches the ground."""
        if self.shade is None:
            return np.ones_like(self.still)
        shadows = [polygon + x.foot for x in objects for polygon in x.shadow]
        return self.shade.cast(shadows, [x.footprint + x.foot for x in objects])

    def reflections(self, image: Image, objects: list[Placed]) -> Image:
        """The scene with what a window or a wet or polished ground mirrors of the objects."""
        if self.is_fine and not self.is_plain and chance(self.rng, 0.25):
            # A table or a wall nearby takes a little of the objects' light, or loses some.
            x, y = objects[0].foot.tolist()
            near = np.exp(-((X - x) ** 2 + (Y - y) ** 2) / float(objects[0].size) ** 2) * region(self.rng)
            image = image + spread(
                near * (1 + 0.5 * field(self.rng, 12)), self.rng.normal(0, 0.025) * colour(self.rng) / 0.4
            )
        if self.gloss:
            flip, shift = ((-1, 1), self.rng.normal(0, (0.8, 0.1))) if self.is_glass else ((1, -0.8), np.zeros(2))
            mirrored = [
                (polygon * flip + x.foot + shift * x.size, (*self.mirror * paint, 1))
                for x in objects
                for polygon, paint in x.parts
            ]
            drawn = blur(draw(mirrored, 4), 1 + self.size / 40)
            drawn = displace(drawn, *(1.5 * self.afloat * field(self.rng, 2.5, 4) for _ in range(2)))
            image = Layer(drawn[..., :3], drawn[..., 3]).over(image, self.gloss)
        return image
