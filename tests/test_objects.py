"""Objects, identities, zones and events on generated masks whose answers are known."""

import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import tracking
from skimage.measure import label, regionprops

import jbgs
from jbgs import objects
from jbgs.objects import Rules

SIZE = 90, 160


def draw(places, radius=5, size=SIZE):
    """Discs at these (x, y)."""
    y, x = np.ogrid[: size[0], : size[1]]
    mask = np.zeros(size, bool)
    for (a, b), r in zip(places, np.broadcast_to(radius, len(places)), strict=True):
        mask |= (x - a) ** 2 + (y - b) ** 2 <= r**2
    return mask


def table(moments):
    rows = [(moment.frame, *thing) for moment in moments for thing in moment.objects]
    return pd.DataFrame(rows, columns=["frame", *objects.Object._fields])


def score(masks, paths, gate=5, rate=25):
    """By motmetrics. `paths` is (frame, object, 2)."""
    truth = [(frame, id, *place) for frame, places in enumerate(paths, 1) for id, place in enumerate(places)]
    truth = pd.DataFrame(truth, columns=["frame", "id", "x", "y"])
    return tracking.score_tracks(table(objects.track(masks, rate)), truth, gate)


def lines(*ends, frames=50):
    return np.stack([np.linspace(a, b, frames) for a, b in ends], axis=1)


@pytest.mark.parametrize("seed", range(8))
def test_objects_are_measured_as_scikit_image_does(seed):
    rng = np.random.default_rng(seed)
    # Pieces that are too far apart to be each other's crumbs, some of them on the frame's edge.
    mask = np.zeros((86, 126), bool)
    for top, left in np.argwhere(rng.random((3, 4)) < 0.7) * 40:
        piece = label(rng.random((6, 6)) < 0.6)
        mask[top : top + 6, left : left + 6] = piece == piece.max()
    expected = [
        (*x.centroid[::-1], x.bbox[1], x.bbox[0], x.bbox[3] - x.bbox[1], x.bbox[2] - x.bbox[0], x.area)
        for x in regionprops(label(mask))
    ]
    np.testing.assert_allclose([thing[1:] for thing in objects.find_objects(mask)], expected)


def test_every_form_of_mask_gives_the_same_objects():
    mask = draw([(30, 30), (100, 60)], [8, 3])
    with_shadow = np.where(mask, 255, 127 * draw([(60, 60)])).astype(np.uint8)
    forms = mask.astype(np.uint8), mask * np.uint8(255), with_shadow, mask * 0.8 + 0.1, mask.tolist(), mask.T.copy().T
    assert all(objects.find_objects(form) == objects.find_objects(mask) for form in forms)
    assert [thing.area for thing in objects.find_objects(mask, min_area=30)] == [197]
    assert objects.find_objects(~mask | mask) == ((1, 79.5, 44.5, 0, 0, 160, 90, 14400),)
    assert objects.find_objects(mask & ~mask) == ()


def test_a_detached_tail_belongs_to_its_body():
    mask = draw([(50, 50), (120, 50)], [12, 2])
    mask[50, 65:80] = True
    assert [(thing.left, thing.width) for thing in objects.find_objects(mask)] == [(38, 42), (118, 5)]


CROSSINGS = {
    "at an angle": (lines([(20, 15), (140, 75)], [(20, 75), (140, 15)]), 5),
    "head on": (lines([(20, 45), (140, 45)], [(140, 46), (20, 46)]), 5),
    "small behind large": (lines([(30, 45), (130, 45)], [(140, 40), (20, 50)]), [14, 4]),
    "overtaking": (lines([(10, 45), (150, 45)], [(50, 48), (110, 48)]), 5),
    "three": (lines([(20, 15), (140, 75)], [(20, 75), (140, 15)], [(140, 45), (20, 45)]), 5),
    "touch and return": (
        np.concatenate([x := lines([(30, 45), (76, 45)], [(130, 45), (84, 45)], frames=20), x[::-1]]),
        5,
    ),
    "long huddle": (np.concatenate([x, x[[-1] * 80], x[::-1]]), 5),
}


@pytest.mark.parametrize("name", CROSSINGS)
@pytest.mark.parametrize("scale", [1, 3])
def test_identities_last_through_touches_and_crossings(name, scale):
    paths, radius = (scale * np.array(x) for x in CROSSINGS[name])
    masks = [draw(places, radius, (90 * scale, 160 * scale)) for places in paths]
    result = score(masks, paths, gate=5 * scale)
    assert result["idf1"] > 0.99 and result["identities"] == paths.shape[1]


def test_a_wandering_crowd_with_dropouts_and_specks():
    rng = np.random.default_rng(0)
    heading = rng.uniform(0, 7, 8) + rng.normal(0, 0.12, (150, 8)).cumsum(axis=0)
    free = rng.uniform(0, 300, (8, 2)) + 2 * np.stack([np.cos(heading), np.sin(heading)], axis=-1).cumsum(axis=0)
    paths = 8 + np.abs(free % (2 * np.array([184, 134])) - [184, 134])
    masks = [draw(x[rng.random(8) > 0.03], 5, (150, 200)) | (rng.random((150, 200)) < 5e-4) for x in paths]
    result = score(masks, paths)
    assert result["idf1"] > 0.9 and result["identities"] <= 9


@pytest.mark.parametrize(("rate", "missing", "count"), [(25, 50, 1), (25, 51, 2), (10, 21, 2), (100, 150, 1)])
def test_identities_and_events_last_through_two_seconds(rate, missing, count):
    masks = [draw([(20 + 0.5 * i, 40)] if not 20 <= i < 20 + missing else []) for i in range(missing + 40)]
    moments = list(objects.track(masks, rate))
    assert table(moments)["id"].nunique() == len(objects.find_events(moments, rate)) == count
    assert [bool(moment.objects) for moment in moments] == [mask.any() for mask in masks]


def test_an_object_stays_one_behind_a_pole_and_through_a_flash():
    paths = lines([(20, 45), (140, 45)], frames=80)
    masks = np.array([draw(places, 12) for places in paths])
    masks[:, :, 60:64], masks[60:62] = False, True
    rows = table(objects.track(masks))
    assert set(rows["id"]) == {1} and rows["area"].max() < 500 and len(rows) == 78


def test_a_small_quick_object_is_followed():
    paths = lines([(5, 10), (155, 80)], frames=12)
    assert score([draw(places, 1.5) for places in paths], paths)["idf1"] == 1


def test_one_that_vanishes_beside_another_does_not_live_on_in_it():
    paths = np.concatenate([lines([(30, 45), (80, 45)], [(130, 45), (80, 45)], frames=25), [[(80, 45)] * 2] * 70])
    moments = list(objects.track(draw(places) for places in paths))
    assert len(moments[10].objects) == 2 and [thing.area for thing in moments[-1].objects] == [81]


def test_visits_are_found_in_rain_and_flicker():
    rng, visits = np.random.default_rng(1), [(41, 80), (201, 212), (301, 390)]

    def mask(frame):
        there = [(15 + 1.4 * (frame - a), 45) for a, b in visits if a <= frame <= b and (frame - a) % 10 != 7]
        rain = rng.random(SIZE) < 0.003
        return draw(there, 7) | rain | np.roll(rain, 1, axis=0) | (frame in (150, 151)) * draw([(80, 40)], 30)

    events = objects.find_events(objects.track(map(mask, range(1, 420)), 25), 25)
    np.testing.assert_allclose([event[1:3] for event in events], visits, atol=1)
    assert events[0].event == 1 and events[0].start_seconds == (events[0].first_frame - 1) / 25


@pytest.mark.parametrize(("drops", "rate"), [(1, 25), (5, 25), (30, 25), (1, 5), (5, 2)])
def test_streaks_of_rain_neither_start_nor_prolong_an_event(drops, rate):
    rng = np.random.default_rng(drops)

    def mask(frame):
        # A large visitor crosses, and later a small and slow one.
        mask = draw([(-20 + 4 * (frame - 30), 45), (80 + frame / 20, 70 if 170 < frame <= 230 else 999)], [20, 4])
        for x, y, length in rng.integers((0, 0, 3), (160, 90, 9), (rng.poisson(drops), 3)):
            mask[y : y + length, x] = True
        return mask

    events = objects.find_events(objects.track(map(mask, range(1, 300)), rate), rate)
    np.testing.assert_allclose([event[1:3] for event in events], [(31, 79), (171, 230)], atol=3)


def test_what_has_driven_out_of_the_picture_lends_its_identity_to_no_newcomer():
    def car(age):
        return draw([(100 - 2 * age, 5 + 3 * age)] * (age >= 0), 4 + max(age, 0) / 2)

    rows = table(objects.track(car(frame) | car(frame - 42) for frame in range(70)))
    assert rows.groupby("id")["frame"].min().tolist() == [1, 43]


def test_a_speck_beside_an_animal_counts_only_if_it_moves():
    masks = (draw([(40, 45), (100, 10), (80 + i, 70)], [15, 1, 1]) for i in range(30))
    assert [thing.y for thing in list(objects.track(masks))[-1].objects] == [45, 70]


def test_a_leaf_that_sways_in_place_is_no_object_but_a_steady_thing_of_its_size_is():
    masks = (draw([(30, 45), (110, 15), (110, 70)], [15, 2 + min(i % 10, 4), 6]) for i in range(100))
    assert set(table(objects.track(masks))["y"]) == {45, 70}


def test_a_tail_that_comes_off_the_mask_now_and_then_is_no_object():
    masks = np.array([draw([(30 + i / 2, 45)], 14) for i in range(90)])
    for i, mask in enumerate(masks):
        mask[44 + i % 4 : 47 + i % 4, 30 + i // 2 + (0 if i % 30 < 10 else 30) : 80 + i // 2] = True
    assert set(table(objects.track(masks))["id"]) == {1}


def test_a_reflection_that_shows_now_and_then_is_no_object_but_a_companion_who_stays_is():
    def identities(shows):
        masks = (draw([(30 + i / 2, 45), (30 + i / 2, 65)][: 1 + shows(i)], 7) for i in range(200))
        return set(table(objects.track(masks))["id"])

    assert identities(lambda i: i % 60 > 45) == {1}
    assert identities(lambda i: i > 120) == {1, 2}


def test_a_reflection_that_waxes_and_wanes_is_no_object():
    masks = [draw([(30 + i / 3, 45)], 7) for i in range(300)]
    for i in range(250, 300):
        masks[i] |= draw([(30 + i / 3, 65)], 7 if i % 16 else 4)
    assert set(table(objects.track(masks))["id"]) == {1}


def test_a_swollen_mask_now_and_then_keeps_no_vanished_object_alive():
    paths = np.concatenate([lines([(30, 45), (80, 45)], [(130, 45), (80, 45)], frames=25), [[(80, 45)] * 2] * 150])
    moments = list(objects.track(draw(places, 8 if i > 25 and i % 8 == 0 else 5) for i, places in enumerate(paths)))
    assert len(moments[10].objects) == 2 and len(moments[-1].objects) == 1


def test_a_small_object_that_goes_into_a_large_one_ends():
    masks = (draw([(50, 45), (max(140 - 3 * i, 50), 45)], [15 + i % 2, 6]) for i in range(100))
    moments = list(objects.track(masks))
    assert [len(moments[i].objects) for i in (5, 30, 45, 99)] == [2, 2, 1, 1]
    # Out of sight, it keeps its identity for the two seconds of a gap.
    assert [moment.frame for moment in moments if moment.ended] == [pytest.approx(78, abs=3)]


def test_a_walker_beside_a_parked_bus_is_an_object():
    masks = (draw([(40, 45), (100, 10 + i)], [35, 4]) for i in range(60))
    assert all(len(moment.objects) == 2 for moment in list(objects.track(masks))[15:])


def test_rules_choose_what_counts():
    masks = [draw([(50, 50)] if i == 3 or 30 <= i < 40 else []) for i in range(45)]

    def events(rate=25, **rules):
        return [x[1:3] for x in objects.find_events(objects.track(masks, rate, Rules(**rules)), rate, Rules(**rules))]

    assert events() == [(31, 40)] and events(min_seconds=1) == events(min_area=82) == []
    assert events(min_seconds=0) == [(4, 40)]
    assert events(min_seconds=0, max_gap=0.5) == events(rate=1) == [(4, 4), (31, 40)]


def test_zones_give_time_and_entries_without_counting_a_tremble():
    xs = [*range(40, 80, 2), *[80, 79] * 5, *range(82, 102, 2), *range(100, 58, -2), *range(60, 90, 2)]
    moments = list(objects.track((draw([(x, 45)], 6) for x in xs), 10))
    right = np.broadcast_to(np.arange(160) >= 80, SIZE)
    stays = objects.time_in_zones(moments, {"right": right, "left": ~right, "none": right & ~right}, 10)
    inside = sum(x >= 80 for x in xs)
    assert [stay[:4] for stay in stays] == [("left", 1, 2, len(xs) - inside), ("right", 1, 2, inside)]
    assert stays[1].seconds == pytest.approx(inside / 10) and stays[1].first_frame == 21


def test_lost_frames_count_as_the_time_that_they_took():
    tracker, finder, events = objects.Tracker(25), objects.EventFinder(25), []
    times = [*np.arange(10) / 25, *(60 + np.arange(10) / 25)]
    moments = [x for seconds in times for x in tracker.step(draw([(50, 50)]), seconds=seconds)] + tracker.finish()
    events = [event for moment in moments for event in finder.step(moment)] + finder.finish()
    assert events == [(1, 1, 10, 0, 0.36), (2, 11, 20, 60, 60.36)] and table(moments)["id"].nunique() == 2


def test_the_stream_has_a_fixed_delay_and_flat_memory():
    tracker, finder, timer = objects.Tracker(5), objects.EventFinder(5), objects.ZoneTimer({"all": np.ones(SIZE)}, 5)
    masks, used, ended = [draw([(50, 50)] * (i < 2)) for i in range(14)], [], 0
    tracemalloc.start()
    for frame in range(1, 14 * 90 + 1):
        moments = tracker.step(masks[(frame - 1) % 14])
        assert [moment.frame for moment in moments] == [frame - tracker.delay] * (frame > tracker.delay)
        ended += sum(len(finder.step(moment)) + len(timer.step(moment)) for moment in moments)
        if frame % (14 * 30) == 0:
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert ended >= 2 * 89 and used[2] - used[1] < 4000 and objects.Tracker(10_000).delay == 24


def test_bad_input_is_named():
    tracker = objects.Tracker()
    tracker.step(np.zeros((4, 4), bool), 3)
    for call, message in [
        (lambda: tracker.step(np.zeros((4, 5))), "the first had"),
        (lambda: tracker.step(np.zeros((4, 4)), 3), "must rise"),
        (lambda: tracker.step(np.zeros((4, 4, 3))), "height, width"),
        (lambda: objects.Tracker(0), "rate"),
        (lambda: Rules(max_gap=float("nan")), "max_gap"),
        (lambda: objects.time_in_zones(objects.track([draw([(50, 50)])], 1), {"a": np.ones((4, 4))}), "size"),
    ]:
        with pytest.raises(jbgs.InputError, match=message):
            call()


def test_the_import_loads_neither_jax_nor_the_slow_parts_of_scipy():
    code = "import sys, jbgs.objects; sys.exit(any(x in sys.modules for x in ('jax', 'scipy.ndimage', 'scipy.sparse')))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_benchmark_ignores_what_never_moves_and_counts_strays():
    reference = pd.DataFrame(
        [(f, id, x, 5) for f in range(1, 11) for id, x in ((1, 200), (2, 10 * f))], columns=["frame", "id", "x", "y"]
    )
    found = pd.concat([reference, pd.DataFrame([(4, 9, 400, 5)], columns=reference.columns)])
    assert tracking.score_tracks(found, reference) == {"frames_with_stray": 0.1, "idf1": 20 / 21, "identities": 3}
    masks = [(f, draw([(10 * f + (5 if f < 4 else 6), 5)], 0)) for f in range(1, 11)]
    assert tracking.share_on_masks(masks, reference[reference["id"] == 2]) == 0.3
