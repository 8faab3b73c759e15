"""Not a stand-in: this starts a real llama.cpp server on loopback, with a small real model."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest


@contextmanager
def llama_server(log: Path, context: int = 1024, slots: int = 1) -> Iterator[str]:
    """Yield the address of a server whose slots each hold `context` tokens."""
    program, model = shutil.which("llama-server"), os.environ.get("IICLL_GGUF", "")
    if not program or not Path(model).is_file():
        pytest.skip("needs llama-server on PATH, and IICLL_GGUF set to SmolLM2-135M-Instruct's GGUF file")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size {context * slots} --parallel {slots} --threads 1"
    command, url = [program, "--model", model, "--offline", *options.split()], f"http://127.0.0.1:{port}"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 120
            while not _is_ready(url):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield url
        finally:
            server.kill()


def _is_ready(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False
