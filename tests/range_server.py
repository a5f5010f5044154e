"""A small HTTP server on loopback that gives byte ranges, counts them, and can misbehave."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

BEFORE_REPLY, NEVER = -1, 1 << 60


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.server.folder / urlsplit(self.path).path.lstrip("/")
        if self.server.status:
            return self.send_error(self.server.status)
        if not path.is_file():
            return self.send_error(404)
        data = path.read_bytes()
        first, _, last = self.headers.get("Range", "=0-").partition("=")[2].partition("-")
        start, end = int(first), min(int(last) + 1, len(data)) if last else len(data)
        self.server.requests.append((path.name, start))
        cut = self.server.cut(path.name, start)
        if cut == BEFORE_REPLY:
            return self._break_off()
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(data)}")
        self.send_header("Content-Length", str(end - start))
        self.end_headers()
        with suppress(ConnectionError):  # clients hang up once they have enough
            self.wfile.write(data[start : min(end, cut)])
        return self._break_off() if cut < end else None

    def _break_off(self):
        if self.server.stalls:
            self.server.ended.wait()

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """Set `cut(name, start)` on the server to the offset at which a response breaks off.

    With `stalls` it then stays open and silent. With `status`, every request gets that error.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.folder, server.requests, server.cut = folder, [], lambda name, start: NEVER
        server.stalls, server.status, server.ended = False, None, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()
