"""Serves the working folder on 127.0.0.1 with range requests, and prints its port.

A file named `stall` or `drop` holds a number: that many answers from beyond the start of a file
stop halfway, and then hang or close.
"""

import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = Path(Path(self.path.partition("?")[0]).name)
        if not path.is_file():
            return self.send_error(404)
        data = path.read_bytes()
        span = re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        self.send_response(206 if span else 200)
        if span:
            first, last = int(span[1]), min(int(span[2]), len(data) - 1)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
            data = data[first : last + 1]
        self.send_header("Content-Length", str(len(data)))
        self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
        self.end_headers()
        if self.command != "GET":
            return
        for fault in map(Path, ("stall", "drop")):
            if span and first and fault.exists() and (left := int(fault.read_text() or 0)):
                fault.write_text(str(left - 1))
                self.wfile.write(data[: len(data) // 2])
                return time.sleep(60 * (fault.name == "stall"))
        self.wfile.write(data)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(server.server_port)
        server.serve_forever()
