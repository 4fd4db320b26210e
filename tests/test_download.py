"""Downloading, against a server on loopback."""

import contextlib
import dataclasses
import functools
import hashlib
import http.server
import socket
import threading
import types
import zipfile

import imagecodecs
import numpy as np
import pytest

from jaxspec.cli import main
from jaxspec.datasets import cave, download, published
from jaxspec.datasets.download import Source, fetch
from jaxspec.errors import InputError
from jaxspec.spectra import VISIBLE


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSPEC_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "data"


@pytest.fixture
def publish(tmp_path):
    root = tmp_path / "server"
    root.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def publish(path, content):
            (root / "file").write_bytes(content)
            url = f"http://127.0.0.1:{server.server_port}/file"
            return Source(path, url, hashlib.sha256(content).hexdigest())

        yield publish
        server.shutdown()


def test_a_file_is_downloaded_once_and_checked_each_time(data, publish):
    source = publish("set/a.csv", b"first")
    assert fetch("set", [source], "")[0].read_bytes() == b"first"
    publish("set/a.csv", b"second")
    assert fetch("set", [source], "")[0].read_bytes() == b"first"
    (data / "set/a.csv").write_bytes(b"edited")
    with pytest.raises(InputError, match="differs from the published file"):
        fetch("set", [source], "")
    assert (data / "set/a.csv").read_bytes() == b"edited"


@pytest.mark.parametrize("cause", ["checksum", "404"])
def test_a_bad_download_leaves_nothing(data, publish, cause):
    source = publish("set/a.csv", b"content")
    change = {"sha256": "0" * 64} if cause == "checksum" else {"url": source.url + "-missing"}
    with pytest.raises(InputError, match=cause):
        fetch("set", [dataclasses.replace(source, **change)], "")
    assert not list((data / "set").iterdir())


def test_without_a_network_one_line_gives_both_ways_out(data, monkeypatch, capsys, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/roscolux.csv"
        monkeypatch.setattr(published, "ROSCOLUX", dataclasses.replace(published.ROSCOLUX, url=url))
        assert main(["design", "--filters", "roscolux", "--out", str(tmp_path / "run")]) == 2
    line = capsys.readouterr().err.splitlines()[-1]
    assert f"save {url} as {data / 'roscolux/roscolux.csv'}" in line
    assert "--filters generic" in line
    assert not (tmp_path / "run").exists()


def test_the_cave_archive_is_read_in_place(data, publish, monkeypatch, tmp_path):
    counts = np.random.default_rng(0).integers(256, size=(31, 30, 26), dtype=np.uint8)
    with zipfile.ZipFile(tmp_path / "cave.zip", "w") as archive:
        archive.writestr("clay_ms/clay_ms/Thumbs.db", b"")
        for band, image in enumerate(counts, 1):
            for name, pixels in (
                ("clay", image.astype(np.uint16) * 257),
                ("watercolors", np.stack([image] * 3 + [0 * image + 255], axis=-1)),
            ):
                member = f"{name}_ms/{name}_ms/{name}_ms_{band:02}.png"
                archive.writestr(member, imagecodecs.png_encode(pixels))
    source = publish(cave.ARCHIVE.path, (tmp_path / "cave.zip").read_bytes())
    monkeypatch.setattr(cave, "ARCHIVE", source)
    scenes = cave.cave_scenes(VISIBLE)
    assert [scene.name for scene in scenes] == ["clay", "watercolors"]
    for scene in scenes:
        expected = counts.transpose(1, 2, 0)[4:-4, 4:-4] / 255
        np.testing.assert_allclose(scene.load().values, expected, rtol=1e-6)


CONTENT = np.random.default_rng(0).bytes(300_000)


@pytest.fixture
def flaky(monkeypatch):
    """A server that meets each request as the next of its `faults` says, and then behaves."""
    state = types.SimpleNamespace(faults=[], starts=[], waits=[], ranges=True)
    monkeypatch.setattr(download, "time", types.SimpleNamespace(sleep=state.waits.append))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * state.ranges
            fault = state.faults.pop(0) if state.faults else None
            state.starts.append(start)
            self.send_response(fault if isinstance(fault, int) else 206 if start else 200)
            self.send_header("Content-Length", len(CONTENT) - start)
            self.send_header("Retry-After", "7" if fault == 429 else "")
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(CONTENT[start : start + 40_000 if fault == "cut" else None])

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/file"
        state.source = Source("set/a.bin", url, hashlib.sha256(CONTENT).hexdigest())
        yield state
        server.shutdown()


def test_a_busy_server_is_waited_for(data, flaky):
    flaky.faults = [503, 429, 502]
    [path] = fetch("set", [flaky.source], "")
    assert (path.read_bytes(), flaky.waits) == (CONTENT, [0.5, 7, 2])
    (data / "usual").touch()
    assert path.stat().st_mode == (data / "usual").stat().st_mode
    assert list(path.parent.iterdir()) == [path]


def test_a_download_goes_on_after_each_cut(data, flaky):
    flaky.faults = ["cut"] * 7
    assert fetch("set", [flaky.source], "")[0].read_bytes() == CONTENT
    assert len(flaky.starts) == 8
    assert np.all(np.diff(flaky.starts) > 0)


def test_a_server_without_ranges_starts_again_but_not_for_ever(data, flaky):
    flaky.faults, flaky.ranges = ["cut"] * 7, False
    with pytest.raises(InputError, match="the connection was cut"):
        fetch("set", [flaky.source], "")
    assert fetch("set", [flaky.source], "")[0].read_bytes() == CONTENT


def test_the_next_command_goes_on_from_what_arrived(data, flaky):
    flaky.faults = ["cut"] + [503] * 5
    with pytest.raises(InputError, match="the server answered 503"):
        fetch("set", [flaky.source], "")
    assert fetch("set", [flaky.source], "")[0].read_bytes() == CONTENT
    assert flaky.starts[-1] > 0


def test_tls_and_proxies_are_named_as_the_cause(data, flaky, monkeypatch):
    secure = dataclasses.replace(flaky.source, url=flaky.source.url.replace("http", "https"))
    with pytest.raises(InputError, match="TLS failed"):
        fetch("set", [secure], "")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "")
        with pytest.raises(InputError, match="the proxy failed: Connection refused"):
            fetch("set", [flaky.source], "")
