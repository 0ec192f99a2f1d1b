"""Figures placed in a scene and painted, with their shadows and reflections."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from scenes import figures, light, surfaces
from scenes.canvas import (
    HEIGHT,
    WIDTH,
    Colour,
    Image,
    Plane,
    Polygon,
    Rng,
    blur,
    chance,
    colour,
    displace,
    draw,
    field,
    fractal,
    log_uniform,
    rotation,
    spread,
)


class Placed(NamedTuple):
    parts: list[tuple[Polygon, Colour]]
    """Around the foot."""
    foot: np.ndarray
    size: float


class Layer(NamedTuple):
    colours: Image
    """Times `alpha`."""
    alpha: Plane

    def over(self, image: Image, opacity: float = 1.0) -> Image:
        return image * spread(1 - opacity * self.alpha) + opacity * self.colours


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
    crisp: bool
    """No pixel is covered only in part, as in computer graphics."""
    low_sun: bool
    """Shadows are commoner, deeper and harder."""

    def __post_init__(self) -> None:
        rng = self.rng
        self.kind = figures.animal if self.in_arena and chance(rng, 0.85) else self._any_kind()
        self.size = log_uniform(rng, 3, 14) if self.kind is figures.speck else log_uniform(rng, 9, 200)
        self.size = min(self.size, rng.uniform(25, 110)) if self.in_arena else self.size
        self.count = log_uniform(rng, 0.7, 1.5 + 100 / (self.size + 10))
        self.camouflage = rng.choice([0.05, 0.2, 0.45])
        self.is_faint = self.size < 30 and chance(rng, 0.25)
        self.skins = [surfaces.photograph(rng), surfaces.built(rng)]
        self.shade = (
            self._sun()
            if chance(rng, 0.15 if self.afloat or self.in_arena else 0.65 + 0.15 * self.low_sun)
            and not self.warm
            and self.size > 7
            else None
        )
        self.shade_depth = -log_uniform(rng, 0.35 if self.low_sun else 0.2, 2.3) * light.tint(rng)
        self.shade_depth *= 0.25 if self.in_arena else 1
        self.penumbra = log_uniform(rng, 0.25, 1.5 + self.size / 15) * (1.5 if self.shade_depth[1] > -0.3 else 0.6)
        self.gloss = rng.uniform(0.1, 0.7 if self.afloat else 0.35) * chance(rng, 0.7 if self.afloat else 0.12)
        self.mirror = rng.uniform(0.3, 1) if self.afloat else 1

    def _any_kind(self) -> Callable[[Rng], figures.Figure]:
        return list(figures.KINDS)[self.rng.choice(len(figures.KINDS), p=list(figures.KINDS.values()))]

    def _sun(self) -> tuple[np.ndarray, np.ndarray]:
        """From a figure to its shadow: on the ground from its foot, or beside it, as on a wall or from above."""
        rng = self.rng
        if self.kind is figures.vehicle and chance(rng, 0.7):
            return np.array([[1.05, 0], [rng.normal(0, 0.4), rng.uniform(0.3, 0.7)]]), rng.normal(
                (0, 0.06), (0.1, 0.04)
            )
        if chance(rng, 0.25 if self.kind is figures.person else 0.6):
            return np.eye(2), rng.normal(0, (0.35 if self.low_sun else 0.2, 0.2)) + np.array([0, 0.05])
        return np.array([[1, rng.normal(0, 0.25)], [rng.normal(0, 0.9), rng.normal(-0.15, 0.35)]]), np.zeros(2)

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
        return colour(rng, 0.25)

    def place(self) -> Placed:
        rng, size = self.rng, self.size * np.exp(self.rng.normal(0, 0.25))
        figure = (self.kind if chance(rng, 0.8) else self._any_kind())(rng)
        centre = rng.random(2) * (WIDTH + 0.4 * size, HEIGHT + 0.4 * size) - 0.2 * size
        behind = self.still[int(centre[1].clip(0, HEIGHT - 1)), int(centre[0].clip(0, WIDTH - 1))]
        paints = [self._paint(behind) for _ in range(figures.COLOURS)]
        if chance(rng, 0.25):
            paints = [(paints[0] * np.exp(rng.normal(0, 0.15))).clip(0, 1) for _ in paints]
        if self.in_arena:
            paints = [paints[0] + (behind - paints[0]) * rng.uniform(0, 0.2 * i) for i in range(figures.COLOURS)]
        turn = rotation(rng.normal(0, 0.1)) * size
        return Placed([(polygon @ turn, paints[i]) for polygon, i in figure], centre + np.array([0, 0.4 * size]), size)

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
        colours *= spread(np.exp(folds))
        if chance(rng, 0.35) and not (self.is_faint or self.in_arena):
            skin = np.roll(self.skins[rng.integers(2)], rng.integers(HEIGHT, size=2), (0, 1))
            colours += rng.uniform(0.2, 1) * (skin * spread(alpha) - colours)
        if self.crisp:
            colours, alpha = colours * spread((alpha > 0.4) / alpha.clip(0.4)), (alpha > 0.4).astype(np.float32)
        elif chance(rng, 0.4 if self.in_arena else 0.2):
            reach = min(self.size / 15, 1.5 if self.in_arena else 3) * rng.random()
            sigmas = {"sigmaX": 0.3 + reach, "sigmaY": 0.3 + reach * rng.integers(2)}
            colours, alpha = (cv2.GaussianBlur(x, (0, 0), **sigmas) for x in (colours, alpha))
        return Layer(colours, alpha)

    def shadows(self, objects: list[Placed]) -> Image:
        """The share of the light that reaches the ground."""
        if self.shade is None:
            return np.ones_like(self.still)
        matrix, offset = self.shade
        shapes = [(polygon @ matrix + x.foot + offset * x.size, (1,)) for x in objects for polygon, _ in x.parts]
        shadow = blur(draw(shapes, 1), self.penumbra) * (1 + 0.08 * field(self.rng, 25))
        if self.low_sun and self.crisp and self.penumbra < 0.8:
            shadow = (shadow > 0.5).astype(np.float32)
        return np.exp(spread(shadow, self.shade_depth))

    def reflections(self, image: Image, objects: list[Placed]) -> Image:
        """The scene with what a wet or polished ground mirrors of the objects."""
        if self.gloss:
            mirrored = [
                (polygon * (1, -0.8) + x.foot, (*self.mirror * paint, 1)) for x in objects for polygon, paint in x.parts
            ]
            drawn = blur(draw(mirrored, 4), 1 + self.size / 40)
            drawn = displace(drawn, *(1.5 * self.afloat * field(self.rng, 2.5, 4) for _ in range(2)))
            image = Layer(drawn[..., :3], drawn[..., 3]).over(image, self.gloss)
        return image
