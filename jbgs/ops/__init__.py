"""Array operations that both methods build on. Pure."""
