"""Learners behind an HTTP service. The client libraries are imported when a run first needs them."""

from agents.hosted.base import HostedAgent
from agents.hosted.gemini import GeminiAgent
from agents.hosted.openai import OpenAIAgent

__all__ = ["GeminiAgent", "HostedAgent", "OpenAIAgent"]
