"""Array operations that the methods build on. Pure."""
