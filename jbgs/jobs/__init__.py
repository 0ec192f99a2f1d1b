"""The work of a command: from an input to a folder of results."""
