"""Fetching the public data, from a server on loopback."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from domains import InputError, ShepardCircles, load_reference
from domains.human.downloads import DataFile


@pytest.fixture
def served(tmp_path, monkeypatch):
    (tmp_path / "remote").mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "remote"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("IICLL_DATA", str(tmp_path / "local"))
    urls = [f"http://127.0.0.1:{server.server_port}/{name}" for name in ("prior.npy", "second.npy")]
    monkeypatch.setattr(DataFile, "urls", urls)
    yield DataFile("a/b", "c", "data/prior.npy", hashlib.sha256(b"right").hexdigest(), "")
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once_and_again_if_damaged(served, tmp_path):
    remote = tmp_path / "remote" / "prior.npy"
    remote.write_bytes(b"right")
    served.fetch().write_bytes(b"damaged")
    assert served.fetch().read_bytes() == b"right"
    remote.unlink()
    assert served.fetch() == tmp_path / "local" / "prior.npy"


@pytest.mark.parametrize("content", [None, b"wrong"])
def test_a_failed_download_says_which_file_to_put_where(served, tmp_path, content):
    if content:
        (tmp_path / "remote" / "prior.npy").write_bytes(content)
    with pytest.raises(InputError, match=r'local/prior.npy.*need = "uniform" and references = \[\]'):
        served.fetch()
    assert not served.local.exists()


def test_a_reference_of_another_domain_is_refused():
    with pytest.raises(InputError, match="belongs to the domain 'wcs'"):
        load_reference("wcs", ShepardCircles().geometry)


@pytest.mark.parametrize("first", [None, b"wrong"])
def test_a_second_address_is_tried_when_the_first_fails(served, tmp_path, first):
    if first:
        (tmp_path / "remote" / "prior.npy").write_bytes(first)
    (tmp_path / "remote" / "second.npy").write_bytes(b"right")
    assert served.fetch().read_bytes() == b"right"
