"""Stands between the bridge and the test's API server, so that a test can choose when things go wrong."""

import asyncio
import json
import ssl
import threading
from contextlib import suppress

import aiohttp
import yaml
from aiohttp import web

from fairlog.stack.ports import LOOPBACK


class Relay:
    """`before(path, body)` and `after(path, body)` hear of each PATCH. If one returns true, no answer is passed on."""

    def __init__(self, control_plane, identity, folder):
        self.before = self.after = lambda path, body: False
        self.requests = []  # (method, path, status)
        self._plane = control_plane
        self._blind_to = ()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        config = yaml.safe_load(identity.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://{LOOPBACK}:{self._call(self._open())}"}
        self.kubeconfig = folder / "relay.kubeconfig"
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def close(self):
        self._call(self._runner.cleanup())
        self._call(self._session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def blind(self, *resources):
        """Their watches stay open, and tell nothing."""
        self._blind_to = resources

    def _call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _open(self):
        trust = ssl.create_default_context(cafile=self._plane.ca_file)
        connector, timeout = aiohttp.TCPConnector(ssl=trust), aiohttp.ClientTimeout()
        self._session = aiohttp.ClientSession(self._plane.url, connector=connector, timeout=timeout)
        self._runner = web.ServerRunner(web.Server(self._pass_on, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, 0).start()
        return self._runner.addresses[0][1]

    async def _pass_on(self, request):
        body, query, resource = await request.read(), dict(request.query), request.path.rpartition("/")[2]
        is_patch = request.method == "PATCH"
        if is_patch and self.before(request.path, json.loads(body)):
            return web.Response(status=503)
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type")}
        async with self._session.request(
            request.method, request.path, params=query, data=body, headers=headers
        ) as answer:
            self.requests.append((request.method, request.path, answer.status))
            if "watch" in query:
                return await self._stream(request, resource, answer)
            content = await answer.read()
        if is_patch and answer.ok and self.after(request.path, json.loads(body)):
            return web.Response(status=503)
        return web.Response(status=answer.status, body=content, content_type=answer.content_type)

    async def _stream(self, request, resource, answer):
        response = web.StreamResponse(status=answer.status, headers={"Content-Type": answer.content_type})
        with suppress(aiohttp.ClientError, ConnectionError):
            await response.prepare(request)
            async for line in answer.content:
                if resource not in self._blind_to:
                    await response.write(line)
        return response
