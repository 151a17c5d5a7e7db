"""A web site on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_MISSING = 404, {}, b"No such page"


class Site(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.pages, self.requests, self.over = {}, [], threading.Event()
        self.paths = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, path, body=b"", status=200, **headers):
        """With no body at all, the reply never ends."""
        self.pages[path] = status, {k.replace("_", "-"): v for k, v in headers.items()}, body
        return f"http://{self.host}{path}"

    def handle_error(self, request, client_address):
        """A client that has had enough hangs up."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append({name.lower(): value for name, value in self.headers.items()})
        self.server.paths.append(self.path)
        pages = self.server.pages
        status, headers, body = pages.get(self.path) or pages.get(
            self.path.partition("?")[0], _MISSING
        )
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.server.over.wait() if body is None else self.wfile.write(body)

    def log_message(self, *_):
        pass
