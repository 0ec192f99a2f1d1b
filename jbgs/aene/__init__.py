"""AE-NE: an autoencoder that learns a video's background and its noise. Pure."""
