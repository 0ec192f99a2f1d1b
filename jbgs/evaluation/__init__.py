"""Scoring masks, and running a method over a dataset."""
