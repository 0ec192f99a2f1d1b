"""The host's side of learning and segmenting: feeding devices, threads and progress."""
