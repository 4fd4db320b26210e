"""Downloading, against a server on loopback."""

import dataclasses
import functools
import hashlib
import http.server
import socket
import threading
import zipfile

import imagecodecs
import numpy as np
import pytest

from jaxspec.cli import main
from jaxspec.datasets import cave, published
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
