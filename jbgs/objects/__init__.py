"""From masks of any method to objects, their tracks, their time in zones, and events. It needs only NumPy and SciPy."""

from jbgs.objects.events import Event, EventFinder, find_events
from jbgs.objects.rules import Rules
from jbgs.objects.tracker import Moment, Object, Tracker, find_objects, track
from jbgs.objects.zones import Stay, ZoneTimer, time_in_zones

__all__ = [
    "Event", "EventFinder", "Moment", "Object", "Rules", "Stay", "Tracker", "ZoneTimer",
    "find_events", "find_objects", "time_in_zones", "track",
]  # fmt: skip
