"""A publisher on an imperfect network."""

import hashlib
import io
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from PIL import Image

LEVELS = {"D10.gif": 10, "D2.gif": 2, "D1.gif": 1}


def gif(level, size=(5, 4)):
    buffer = io.BytesIO()
    Image.new("L", size, level).save(buffer, "GIF")
    return buffer.getvalue()


def md5(content):
    return "md5:" + hashlib.md5(content).hexdigest()


@contextmanager
def serving(tmp_path, monkeypatch):
    """``site.faults[name]`` lists what goes wrong with the next requests for a file."""
    from texlib.datasets import catalogue, downloads

    site = SimpleNamespace(requests=[], faults=defaultdict(list), folder=tmp_path / "data" / "toy")
    site.files = {name: gif(level) for name, level in LEVELS.items()}
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            site.requests.append(self.path[1:])
            self.send_error(404)

        def do_GET(self):
            name = self.path[1:]
            site.requests.append(name)
            content, fault = site.files.get(name, b""), site.faults[name] and site.faults[name].pop(0)
            if fault == "silent":
                finished.wait(10)
                return
            self.send_response(503 if fault == "busy" else 200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            sent = {"cut": content[:20], "stall": content[:20], "garbled": content[::-1]}
            self.wfile.write(sent.get(fault or None, content))
            if fault == "stall":
                finished.wait(10)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site.address, site.manifest = f"http://127.0.0.1:{server.server_port}", tmp_path / "toy.txt"
        lines = [f"@ {site.address}/{{file}}", *(f"{name} {md5(data)}" for name, data in site.files.items())]
        site.manifest.write_text("\n".join(lines))
        monkeypatch.setattr(catalogue, "CHECKSUMS", tmp_path)
        monkeypatch.setattr(downloads, "TIMEOUT", 0.5)
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
        monkeypatch.setenv("TEXLIB_DATA", str(site.folder.parent))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("TEXLIB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield site
        finally:
            finished.set()
            server.shutdown()
