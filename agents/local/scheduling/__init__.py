"""Which generation's work a model does next, and how much memory the caches may take."""
