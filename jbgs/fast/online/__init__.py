"""The causal form of `fast`. `stream.py` has its steps, and docs/online.md the method. Pure."""
