"""`ssst label`'s server, on a thread of the test's own process."""

import asyncio
import contextlib
import json
import threading
import urllib.error
import urllib.parse
import urllib.request

from aiohttp import web

from ssst_jax.data.config import DataConfig
from ssst_jax.labelling import server
from ssst_jax.workflows.label import LabelConfig, open_studio


class Client:
    def __init__(self, studio, address):
        self.studio, self.address = studio, address

    def request(self, path, method="GET", body=None, **headers):
        """Gives the status and the content."""
        url, content = urllib.parse.urljoin(self.address, path), json.dumps(body).encode()
        request = urllib.request.Request(url, body and content, headers, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read()

    def get(self, path):
        return json.loads(self.request(path)[1])

    def save(self, index, segments, points=(), revision=None, accepted=False, seconds=40):
        """Segments are (start, end, phase), and points (at, phase)."""
        known = self.get(f"videos/{index}")
        labels = {
            "segments": [
                {"start": a, "end": b, "phase": k, "accepted": accepted} for a, b, k in segments
            ],
            "points": [{"at": at, "phase": k} for at, k in points],
        }
        body = {"labels": labels, "phases": known["phases"], "seconds": known["seconds"] or seconds}
        body["revision"] = revision or known["revision"]
        return self.request(f"videos/{index}/labels", "PUT", body)


@contextlib.contextmanager
def serving(source, folder, encoder=None, port=0, token="token", **data):
    """With no encoder, nothing goes on in the background."""
    config = DataConfig(source, data_dir=folder / "data", **data)
    flags = f"--source={source}", f"--data_dir={folder / 'data'}", f"--encoder={encoder}"
    studio = open_studio(LabelConfig(config, folder / "work", str(encoder), train_flags=flags))
    runner = web.AppRunner(server.application(studio, token), shutdown_timeout=0.1)
    with (
        asyncio.Runner() as steps,
        server.listen(port) as listener,
        studio.running() if encoder else contextlib.nullcontext(),
    ):
        steps.run(runner.setup())
        steps.run(web.SockSite(runner, listener).start())
        (thread := threading.Thread(target=(loop := steps.get_loop()).run_forever)).start()
        try:
            yield Client(studio, f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/")
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            steps.run(runner.cleanup())
