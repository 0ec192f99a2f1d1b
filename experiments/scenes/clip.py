"""A whole scene: frames, their labels, and the background that a survey would have found for them."""

import functools
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from scenes import light, motion, surfaces
from scenes.camera import Camera, Frames
from scenes.canvas import WIDTH, Image, Plane, Rng, blur, chance, spread
from scenes.ghosts import Ghost
from scenes.objects import Crowd

FRAMES, EMPTY = 16, 5
"""The first frames have no objects. All but one of those serve only the background."""
_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 2, -1 / 2, 0], [1 / 4, 1 / 4, -1 / 2]])


class Scene(NamedTuple):
    frames: Frames
    objects: Bool[np.ndarray, "frame height width"]
    shadows: Bool[np.ndarray, "frame height width"]
    prior: Float[np.ndarray, "6 height width"]
    ghosts: list[Ghost | None]
    """For each frame, one that its objects overlap, as when they have moved only a little."""
    strangers: list[Ghost]
    """Ones that have no relation to any frame."""


def _prior(frames: Frames, weights: list[Plane], rng: Rng) -> np.ndarray:
    """A robust mean and its deviations, much as `jbgs.fast.plate` finds them."""
    used = [i for i, plane in enumerate(weights) if plane.max() > 0.5]
    images = [cv2.transform(frames[i] * np.float32(1 / 255), _OPPONENT) for i in used]
    colours, clear = np.stack([cv2.split(x) for x in images]), np.stack([weights[i] for i in used])
    share = clear / clear.sum(axis=0)
    squares = (colours[:, 0] - np.einsum("fhw,fhw->hw", share, colours[:, 0])) ** 2
    share = clear / (1 + (squares / (5 * cv2.blur(np.einsum("fhw,fhw->hw", share, squares), (3, 3)) + 0.02**2)) ** 2)
    share /= share.sum(axis=0)
    mean, reach = np.einsum("fhw,fchw->chw", share, colours), rng.uniform(2, 5)
    residuals = (colours - mean) * (clear[:, None] > 1e-3)
    smooth = cv2.blur(residuals.reshape(-1, WIDTH), (2 * round(1.5 * reach) + 1,) * 2).reshape(residuals.shape)
    squares = np.einsum("fhw,fchw->chw", share, (residuals - smooth if chance(rng, 0.7) else residuals) ** 2)
    fine = [cv2.blur(x, (3, 3)) for x in (squares[0], squares[1] + squares[2])]
    variances = [
        *(np.maximum(x, blur(x, 3)) for x in fine),
        blur(np.einsum("fhw,fhw->hw", share, smooth[:, 0] ** 2), 3),
    ]
    deviations = np.sqrt(np.stack(variances).clip(0)) * np.exp(rng.normal(0.1, 0.2) + rng.normal(0, 0.1, (3, 1, 1)))
    return np.concatenate([np.einsum("ck,khw->chw", np.linalg.inv(_OPPONENT), mean), deviations]).astype(np.float32)


def _covered(alpha: Plane) -> Bool[np.ndarray, "height width"]:
    """A leg or a tail counts even if it fills no whole pixel."""
    return alpha > (0.35 * cv2.dilate(alpha, np.ones((5, 5), np.uint8))).clip(0.15)


def _visible(mask: np.ndarray, contrast: Plane, deviation: Plane) -> np.ndarray:
    """The mask without objects that are lost in the noise. To be asked for those, a network would learn to guess."""
    count, parts = cv2.connectedComponents(mask.astype(np.uint8))
    clear = contrast[mask] > 1.5 * deviation[mask] + 0.012
    seen, area = (np.bincount(parts[mask], weights, count) for weights in (clear, None))
    return ((seen >= 3) & (seen > 0.15 * area))[parts]


def generate(rng: Rng, is_fine: bool = True) -> Scene:
    """A scene that `is_fine` has the details that `Crowd` lists."""
    place = (surfaces.arena, surfaces.street, surfaces.backdrop)[rng.choice(3, p=(0.1, 0.36, 0.54))]
    is_arena, is_street, still = place is surfaces.arena, place is surfaces.street, place(rng)
    camera = Camera(rng, 0.45 if is_street else 1)
    unrest = 0 if is_arena else 0.25 if is_street else 1.25
    scenery_kinds = [make for make, share in motion.SCENERY.items() if chance(rng, unrest * share)]
    motions = [make(rng) for make in scenery_kinds]
    lights = [
        (make(rng, still), light.tint(rng))
        for make, share in light.LIGHTS.items()
        if chance(rng, share * (1 - is_street / 2))
    ]
    if camera.is_dark and chance(rng, 0.4):
        lights.append((light.spotlight(rng, still), light.tint(rng)))
    weather = motion.precipitation(rng) if chance(rng, 0.07) and not is_arena else None
    # Either the survey saw the light change, or it saw one look and the frames show others.
    one_look = [draw() for draw, _ in lights] if lights and chance(rng, 0.5) else None
    headlights = camera.is_dark and chance(rng, 0.4)

    def scenery(strength: float) -> Image:
        return functools.reduce(lambda image, move: move(image, strength), motions, still)

    def lit(image: Image, is_usual: bool) -> Image:
        for i, (draw, tint) in enumerate(lights):
            image = image * np.exp(spread(one_look[i] if one_look and is_usual else draw(), tint))
        return image

    is_thermal, is_diagram = camera.is_grey and chance(rng, 0.2), camera.is_crisp and chance(rng, 0.35)
    crowd = Crowd(
        rng,
        scenery(1),
        is_thermal,
        bool(motion.WET & {*scenery_kinds}),
        is_arena,
        is_street,
        camera.is_crisp,
        is_diagram,
        is_fine,
    )
    still = still * crowd.shade.of_still_things() if crowd.shade else still
    frames, labels, shadows, contrasts, weights, ghosts = [], [], [], [], [], []
    for index in range(FRAMES):
        is_gust, is_usual = index >= EMPTY - 1 and chance(rng, 0.25), one_look is not None and index < EMPTY - 1
        strength = rng.uniform(1.2, 2.5) if is_gust else rng.uniform(0.6, 1.2)
        image, ghost = camera.shaken(scenery(strength), strength), None
        alpha = contrast = np.zeros(still.shape[:2], np.float32)
        shadow = np.zeros(still.shape[:2], bool)
        if index >= EMPTY and chance(rng, 0.9):
            objects = crowd.sample()
            layer, shade = crowd.layer(objects), crowd.shadows(objects)
            ground = crowd.reflections(crowd.shade.over(image, shade) if crowd.shade else image, objects)
            shadow = shade[..., 1] < 0.8
            image, alpha = layer.over(ground), layer.alpha
            contrast = cv2.transform(np.abs(cv2.transform(camera.change(image - ground), _OPPONENT)), np.ones((1, 3)))
            image = image + light.glare(rng, alpha) if headlights else image
            if chance(rng, 0.08):
                before = [x._replace(foot=x.foot + x.size * rng.normal(0, (0.25, 0.08))) for x in objects[:2]]
                ghost = Ghost.of(before, crowd, camera)
        image = lit(image, is_usual)
        frames.append(camera.expose(weather(image, strength) if weather else image))
        weights.append((is_usual or not (is_gust or one_look)) * (blur(alpha, 1.5) < 0.05) + np.float32(1e-6))
        labels.append(_covered(alpha))
        shadows.append(shadow & (blur(alpha, 1) < 0.1))
        contrasts.append(contrast)
        ghosts.append(ghost)
    stored, shown = camera.compress(np.stack(frames)), slice(EMPTY - 1, None)
    prior = _prior(stored, weights, rng).clip(0, 1)
    if not motions and chance(rng, 0.08):
        # One picture of the empty scene, and a guess at the noise.
        prior[:3], prior[3:] = np.moveaxis(stored[0], -1, 0) / 255, np.median(prior[3:], axis=(1, 2), keepdims=True)
    visible = [_visible(*pair, prior[3]) for pair in zip(labels[shown], contrasts[shown], strict=True)]
    strangers = [Ghost.of(crowd.sample()[:3], crowd, camera) for _ in range(2)]
    return Scene(stored[shown], np.stack(visible), np.stack(shadows[shown]), prior, ghosts[shown], strangers)


class Example(NamedTuple):
    frame: UInt8[np.ndarray, "height width 3"]
    prior: Float[np.ndarray, "6 height width"]
    labels: Bool[np.ndarray, "3 height width"]
    """Objects, ghosts in the prior, and shadows."""
    is_clean: bool
    """The prior is said to be free of ghosts, which is nearly always true."""


def example(scene: Scene, rng: Rng) -> Example:
    index, prior, is_clean = rng.integers(len(scene.frames)), scene.prior, chance(rng, 0.65)
    objects, haunted = scene.objects[index], np.zeros_like(scene.objects[index])
    ghost = scene.ghosts[index] or (scene.strangers[rng.integers(2)] if chance(rng, 0.17) else None)
    if ghost and (not is_clean or chance(rng, 0.08)):
        prior, haunted = ghost.haunt(prior, rng)
    return Example(scene.frames[index], prior, np.stack([objects, haunted & ~objects, scene.shadows[index]]), is_clean)
