"""Stands in for Perfetto's `trace_processor_shell -D`: its HTTP interface over its WebAssembly build."""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests import perfetto_processor

trace = bytearray()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(b"")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/parse":
            trace.extend(body)
        self.reply(perfetto_processor.raw_query(bytes(trace), body) if self.path == "/query" else b"")

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--http-port") + 1])), Handler).serve_forever()
