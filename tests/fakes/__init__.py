"""Loopback stand-ins for hosted services."""

from tests.fakes.gemini import FakeGemini
from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import KEY, Call, FakeServer, Response, mixed, scripted

__all__ = ["KEY", "Call", "FakeGemini", "FakeOpenAI", "FakeServer", "Response", "mixed", "scripted"]
