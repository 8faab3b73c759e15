"""Whole-label scores from a model that vLLM or llama.cpp serves. Nothing here needs torch."""
