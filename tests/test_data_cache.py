"""The decoded cache, the download, and users' own Datasets."""

import hashlib
import io
import os
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import STUDY, bands, check, photo, save, spawned, trainings, write_camvid, write_pairs

import lspsearch
from lspsearch import UserError
from lspsearch.config.settings import Size
from lspsearch.data import cache, download, folders, scan
from lspsearch.data.source import Source
from lspsearch.progress import Progress

SIZE = Size(32, 48)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_a_warm_start_opens_no_picture(monkeypatch):
    write_pairs([bands(0, 1)] * 3)
    first = cache.prepare(check(), SIZE, Progress())
    monkeypatch.setattr("PIL.Image.open", None)
    assert cache.prepare(check(), SIZE, Progress()) == first
    assert isinstance(first.images("train"), np.memmap)
    assert np.array_equal(first.images("train")[2], photo(2))


def test_an_edit_that_keeps_a_files_size_and_time_is_noticed(monkeypatch):
    write_pairs([bands(0, 1)] * 3, mask="masks/{split}/p{n}.bmp")
    cache.prepare(check(), SIZE, Progress())
    path, looked, real = Path("data/masks/train/p1.bmp"), [], scan.inspect
    before = path.stat()
    save(path, bands(1, 0))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    monkeypatch.setattr(scan, "inspect", lambda root, pair: looked.append(pair.mask) or real(root, pair))
    assert np.array_equal(cache.prepare(check(), SIZE, Progress()).train_labels()[1], bands(1, 0))
    assert looked == ["masks/train/p1.bmp"]


def test_a_passing_failure_is_not_remembered(monkeypatch):
    write_pairs([bands(0, 1)] * 3)
    real = scan.inspect
    with monkeypatch.context() as patch:
        patch.setattr(
            scan, "inspect", lambda root, pair: scan.Facts("no memory") if "p1" in pair.image else real(root, pair)
        )
        assert len(check().left_out) == 2
    assert check().left_out == []


def test_a_val_split_of_one_class_cannot_be_scored():
    write_pairs([bands(0, 1)])
    save(Path("data/masks/val/p0.png"), bands(0))
    with pytest.raises(UserError, match="two classes in the val split"):
        cache.prepare(check(), SIZE, Progress())


def test_another_meaning_is_another_cache():
    write_pairs([bands(0, 1, 2)])
    rows = [
        cache.prepare(check(*c), SIZE, Progress()).train_labels()[0, 0, ::16].tolist() for c in ([], ["ignore=[0]"])
    ]
    assert rows == [[0, 1, 2], [255, 0, 1]]


def test_an_interrupted_build_leaves_nothing(monkeypatch):
    def read(self, pair, size):
        if pair.split == "val":
            raise KeyboardInterrupt
        return real(self, pair, size)

    write_pairs([bands(0, 1)] * 3)
    real = Source.read
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Source, "read", read)
        cache.prepare(check(), SIZE, Progress())
    assert not [entry for entry in folders.entries() if entry.name.startswith("decoded")]
    assert len(cache.prepare(check(), SIZE, Progress()).val_labels()) == 3


def test_listing_and_clearing():
    write_pairs([bands(0, 1)])
    folder = cache.prepare(check(), SIZE, Progress()).folder
    assert f"{Path('data').resolve()} at 32x48" in spawned("cache", "list").stdout
    with folders.in_use():
        assert "in use" in spawned("cache", "clear", check=False).stderr
    assert spawned("cache", "clear", "../../data", check=False).returncode == 2
    spawned("cache", "clear", "decoded")
    assert not folder.exists()
    assert [entry.name.split("/")[0] for entry in folders.entries()] == ["scans"]


@pytest.fixture
def server(monkeypatch):
    """Serves a small archive on loopback. Its `mode` says how badly."""
    files = {
        path.relative_to("origin").as_posix(): path.read_bytes() for path in write_camvid(Path("origin")).rglob("*.png")
    }
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        for name in ("CamVid/../../escape.png", "Example/other.png"):
            opened.writestr(f"repo-abc/{name}", "x")
        for name in sorted(files, reverse=True):
            opened.writestr(f"repo-abc/CamVid/{name}", files[name])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            body = archive.getvalue()
            self.send_response(404 if server.mode == "missing" else 200)
            if server.mode != "cut off, length unknown":
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if server.mode.startswith("cut") else body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.mode, server.requests = "whole", 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr(download, "URL", f"http://127.0.0.1:{server.server_port}/camvid.zip")
        monkeypatch.setattr(
            download, "DIGEST", hashlib.sha256(b"".join(files[name] for name in sorted(files))).hexdigest()
        )
        yield server
        server.shutdown()


def test_camvid_is_fetched_once_with_its_terms(server):
    class Notes(Progress):
        text = ""

        def note(self, text):
            self.text += text

    source = lspsearch.check_data("camvid", progress=(notes := Notes()))
    assert "non-commercial" in notes.text
    assert source.fingerprint == lspsearch.check_data("origin", format="camvid").fingerprint
    assert lspsearch.check_data("camvid").root == source.root
    assert server.requests == 1
    assert not list(Path().rglob("escape.png"))


@pytest.mark.parametrize(
    ("mode", "message"),
    [("cut off", "cut off"), ("cut off, length unknown", "cut off"), ("missing", "404"), ("altered", "SHA-256")],
)
def test_a_bad_download_keeps_nothing_and_can_be_tried_again(server, monkeypatch, mode, message):
    with monkeypatch.context() as patch, pytest.raises(UserError, match=f"{message}.*data.path"):
        patch.setattr(server, "mode", mode)
        patch.setattr(download, "DIGEST", "0" * 64)
        lspsearch.check_data("camvid")
    assert folders.entries() == []
    assert len(lspsearch.check_data("camvid").splits["train"].pairs) == 6


class Tensors(torch.utils.data.Dataset):
    def __init__(self, change=lambda image, mask: (image, mask)):
        self.change = change

    def __len__(self):
        return 10

    def __getitem__(self, index):
        return self.change(
            torch.tensor(photo(index)).permute(2, 0, 1) / 255, torch.tensor(bands(0, 1, -100, dtype=int))
        )


@pytest.fixture
def pathless():
    Path("study.yaml").write_text(
        STUDY.replace("path: data, ", "classes: [cat, dog], ").replace("trials: 4", "trials: 1")
    )
    return "study.yaml"


def test_a_dataset_of_tensors_equals_the_same_pictures_as_arrays(pathless, inline):
    results = lspsearch.run(pathless, train=Tensors())
    assert results.definition["data"]["images"] == {"train": 8, "val": 2}
    assert list(results.trials[0].class_iou) == ["cat", "dog"]
    arrays = [(photo(index), bands(0, 1, 255)) for index in range(10)]
    assert lspsearch.run(pathless, ["name=arrays"], train=arrays).trials == results.trials
    assert len(trainings(inline)) == 1
    assert lspsearch.run(pathless, ["name=both"], train=arrays, val=arrays[:3]).definition["data"]["images"]["val"] == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda image, mask: (image.bfloat16() - 0.5, mask), "item 0: .*no normalisation"),
        (lambda image, mask: (image, mask / 255), "item 0: .*ToTensor"),
        (lambda image, mask: {"image": image}, "item 0: must be a pair"),
        (lambda image, mask: (image * torch.rand(1), mask), "random transforms"),
    ],
)
def test_a_dataset_that_would_be_misread_is_refused(pathless, change, message):
    with pytest.raises(UserError, match="Of a DataLoader"):
        lspsearch.run(pathless, train=torch.utils.data.DataLoader(Tensors(change)))
    with pytest.raises(UserError, match=message):
        lspsearch.run(pathless, train=Tensors(change))
