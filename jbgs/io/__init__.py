"""Frames in, results out, and model files."""
