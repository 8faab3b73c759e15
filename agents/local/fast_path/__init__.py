"""Our own attention function, which runs many prompts and all their labels in one forward pass."""
