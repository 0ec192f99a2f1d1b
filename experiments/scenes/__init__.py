"""The generated scenes from which the decider of `fast` learns. Each file generates one kind of physical cause."""
