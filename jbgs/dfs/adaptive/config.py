"""The settings of the adaptive form."""

from typing import Annotated

from jbgs.dfs.dynamics import Dynamics, compass
from jbgs.dfs.fixed_share import Sharing
from jbgs.settings import Count, NotNegative, Positive, Share, Within, settings, static


@settings(tag="dfs.adaptive")
class Adaptive:
    """The default form of DFS. It needs no tuning from 0.2 to 200 photons a pixel, and learns how things move."""

    memory: Annotated[float, Within(1)] = 300.0
    """The most frames that the background averages, at 1 count a pixel. It shrinks with the light."""
    patience: Positive = 6.0
    """An object that stops stays foreground for up to this many times the frames that the place was seen without it."""
    step_size: Positive = 0.13
    """The foreground's η at 1 count a pixel. It grows with the light."""
    background_penalty: NotNegative = 1.0
    """τ_β, in deviations of the background's noise."""
    foreground_penalty: NotNegative = 1.5
    """τ_φ, in deviations of the foreground's noise."""
    soft_threshold: NotNegative = 0.2
    """What the foreground loses in each frame, in deviations of its noise."""
    steering: Share = 0.3
    """The share of its error by which a foreground expert's motion changes in a frame. At 0 the motions are fixed."""
    sensitivity: Positive = 1.0
    """Higher marks more. The odds that a pixel shows an object are multiplied by the square of this."""
    follow_camera: bool = static(default=True)
    """Move the background with a camera or a stage that pans or shakes."""
    background_sharing: Sharing = Sharing(0.3, 0.001)
    """How the background's experts are weighted."""
    foreground_sharing: Sharing = Sharing(0.5, 0.01, inherit=True)
    """How the foreground's experts are weighted, in each cell."""
    background_dynamics: Dynamics = static(default=compass(1 / 50))
    """Φ for the background: the drifts to try, on top of the camera's motion."""
    foreground_dynamics: Dynamics = static(default=compass(1))
    """Φ for the foreground. Shifts are the motions that the experts start from; other dynamics stay as they are."""
    iterations: Count = static(default=2)
    """The FISTA iterations of the foreground's proximal step. The background's, whose weight is tiny, takes half."""
