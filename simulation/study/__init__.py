"""A study as its author wrote it: its objects, its file, its plug-ins, and the conditions it expands into."""
