"""The procedure of an experiment: its phases, starts, training sets and words. Nothing here does I/O."""
