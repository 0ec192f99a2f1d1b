"""What the `fast` recipe adds to AE-NE. Images here are planar, (..., channel, height, width), which vectorises."""
