"""The default method, which is this project's own. Pure."""
