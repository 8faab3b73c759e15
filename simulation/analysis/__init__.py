"""A stored run as tables: scores, summaries, comparisons, transcripts and status."""
