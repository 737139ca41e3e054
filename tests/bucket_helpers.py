"""A storage emulator on loopback, and the settings that send every client to it."""

import contextlib
import functools
import http.server
import io
import json
import threading
import urllib.parse

from gcp_storage_emulator import server
from gcp_storage_emulator.handlers.buckets import create_bucket
from gcp_storage_emulator.storage import Storage

HOST, PORT = "127.0.0.1", 9023  # Any port is free in a new namespace.
ENDPOINT = f"http://{HOST}:{PORT}"
CLIENTS = {
    # gcsfs, as the `ssst` command sets it up.
    "STORAGE_EMULATOR_HOST": ENDPOINT,
    "FSSPEC_GCS_TOKEN": "anon",
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
    "EPATH_USE_TF": "false",
    # TensorStore's, ArrayRecord's and Google's own clients, which should never be used.
    "TENSORSTORE_GCS_BACKEND": "gcs",
    "TENSORSTORE_GCS_HTTP_URL": ENDPOINT,
    "CLOUD_STORAGE_EMULATOR_ENDPOINT": ENDPOINT,
    "NO_GCE_CHECK": "true",
    **dict.fromkeys(
        ("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), f"{HOST}:{PORT}"
    ),
    "HF_HUB_OFFLINE": "1",
}


class Emulator:
    """One bucket. `fault` sees each request, and may give a status to answer it with."""

    def __init__(self, bucket):
        self.bucket, self.storage, self.requests = bucket, Storage(use_memory_fs=True), []
        self.fault = lambda request: None
        create_bucket(bucket, self.storage)

    @contextlib.contextmanager
    def serving(self):
        with _Server((HOST, PORT), functools.partial(_Handler, self)) as listening:
            threading.Thread(target=listening.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield self
            finally:
                listening.shutdown()

    def names(self, prefix=""):
        return [item["name"] for item in self.storage.get_file_list(self.bucket, prefix)[0]]


class _Server(http.server.HTTPServer):
    request_queue_size = 128


class _Handler(server.RequestHandler):
    """Also accepts two habits of gcsfs's that Google's servers do, and the emulator does not."""

    def __init__(self, emulator, *arguments):
        self._emulator = emulator
        super().__init__(emulator.storage, *arguments)

    def _answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{self.command} {urllib.parse.unquote(self.path)}"
        if "uploadType=multipart" in self.path:
            request += " " + json.loads(body.split(b"\n")[3])["name"]
            start, _, boundary = body.rpartition(b"\n")  # With no CR, a file's own last would go.
            body = start + b"\r\n" + boundary
            self.headers.replace_header("Content-Length", str(len(body)))
        self._emulator.requests.append(request)
        if status := self._emulator.fault(request):
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps({"error": {"message": "Refused"}}).encode())
            return
        self.rfile.close()
        self.rfile = io.BytesIO(body)
        with contextlib.suppress(ConnectionError):  # gcsfs hangs up on answers that it can spare.
            server.Router(self).handle("PUT" if "upload_id=" in self.path else self.command)

    do_GET = do_POST = do_PUT = do_DELETE = _answer
