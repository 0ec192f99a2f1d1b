"""Algorithm 1 for footage other than the paper's: any light, any objects, and a camera that may move.

Both banks take the Poisson mirror step, which moves an estimate a share of the way to the counts. Their penalties
are multiples of the noise that such a running mean leaves, so nothing depends on the light. Start at `sweep.py`.
"""
