"""The host's side of a job: feeding the device, checkpoints and writing results."""
