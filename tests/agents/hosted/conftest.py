import os
import time

import pytest

from tests.agents.hosted.rig import BACK_ENDS, JumpingClock
from tests.fakes import KEY


@pytest.fixture(autouse=True)
def _only_the_fake_key(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("GOOGLE_", "GEMINI_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FAKE_KEY", KEY)


@pytest.fixture
def clock(monkeypatch):
    clock = JumpingClock()
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    return clock


@pytest.fixture(params=BACK_ENDS)
def back_end(request):
    return BACK_ENDS[request.param]
