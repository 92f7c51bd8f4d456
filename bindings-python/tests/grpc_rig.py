"""A real server of `test.Cases`, as tests/scenarios/README.md describes it, and every form of a guarded client."""

import asyncio
import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc

from libbreaker import Registry
from libbreaker.grpc import guard
from support import PATIENCE

KINDS = {"Get": "unary_unary", "Watch": "unary_stream", "Upload": "stream_unary", "Chat": "stream_stream"}
CODES = {code.value[0]: code for code in grpc.StatusCode}
NO_PROXY = [("grpc.enable_http_proxy", 0)]


def encode(message):
    return json.dumps(message).encode()


class Service:
    def __init__(self):
        self.seen, self.hangs, self.hangs_closed, self.had, self.metadata = [], [], [], None, {}

    def finish(self, request, context):
        if request.get("hang"):
            closed = threading.Event()
            self.hangs.append(request)
            if not context.add_callback(closed.set) or closed.wait(PATIENCE):
                self.hangs_closed.append(request)
        elif request.get("code") and self.seen.count(request) <= request.get("times", len(self.seen)):
            if "pushback" in request:
                context.set_trailing_metadata([("grpc-retry-pushback-ms", request["pushback"])])
            context.abort(CODES[request["code"]], "as asked")

    def arrive(self, request, context):
        self.had, self.metadata = context.time_remaining(), dict(context.invocation_metadata())
        self.seen.append(request)

    def Get(self, request, context):
        self.arrive(request, context)
        self.finish(request, context)
        return request

    def Watch(self, request, context):
        self.arrive(request, context)
        yield from range(request.get("messages", 0))
        self.finish(request, context)

    def Upload(self, requests, context):
        return [self.Get(request, context) for request in requests]

    def Chat(self, requests, context):
        context.send_initial_metadata([("greeting", "hello")])
        for request in requests:
            yield from self.Watch(request, context)


@contextlib.contextmanager
def serving():
    service = Service()
    handlers = {
        name: getattr(grpc, f"{kind}_rpc_method_handler")(getattr(service, name), json.loads, encode)
        for name, kind in KINDS.items()
    }
    with ThreadPoolExecutor(8) as threads:
        server = grpc.server(threads, [grpc.method_handlers_generic_handler("test.Cases", handlers)])
        service.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        try:
            yield service
        finally:
            server.stop(None).wait()


class Stub(SimpleNamespace):
    """What protoc would generate, and the breaker of its service."""

    def __init__(self, channel, **options):
        self.registry = options.pop("registry", None) or Registry(clock=options.pop("clock", None))
        self.channel, self.options = guard(channel, registry=self.registry, **options), options
        self.use(channel)

    def use(self, channel):
        for name, kind in KINDS.items():
            make = getattr(channel, kind)
            setattr(
                self, name, make(f"/test.Cases/{name}", request_serializer=encode, response_deserializer=json.loads)
            )

    @property
    def breaker(self):
        [name] = self.registry.snapshot().breakers
        return self.registry.get(name)


@contextlib.contextmanager
def sync_stub(service, **options):
    with grpc.insecure_channel(service.address, NO_PROXY) as channel:
        # Connects. `channel_ready_future` would leave a thread that takes 200 ms to stop.
        channel.unary_unary("/test.Cases/Unknown").future(b"", wait_for_ready=True).exception(PATIENCE)
        yield Stub(channel, **options)


@contextlib.asynccontextmanager
async def aio_stub(service, interceptors=None, **options):
    async with grpc.aio.insecure_channel(service.address, NO_PROXY, interceptors=interceptors) as channel:
        async with asyncio.timeout(PATIENCE):
            await channel.channel_ready()
            yield Stub(channel, **options)


def argument(method, request):
    return iter([request]) if KINDS[method].startswith("stream") and isinstance(request, dict) else request


def streams(method):
    return KINDS[method].endswith("stream")


# Each client gives its stub and `send(method, request, **more)`, which yields the responses.


@contextlib.contextmanager
def blocking(service, **options):
    def send(method, request, **more):
        answer = getattr(stub, method)(argument(method, request), **more)
        yield from answer if streams(method) else [answer]

    with sync_stub(service, **options) as stub:
        yield stub, send


@contextlib.contextmanager
def futures(service, **options):
    def send(method, request, **more):
        multi_callable, request = getattr(stub, method), argument(method, request)
        if streams(method):
            yield from multi_callable(request, **more)
        else:
            yield multi_callable.future(request, **more).result(PATIENCE)

    with sync_stub(service, **options) as stub:
        yield stub, send


@contextlib.contextmanager
def aio(service, **options):
    async def start(method, request, more):
        return getattr(stub, method)(argument(method, request), **more)

    async def awaited(awaitable):
        return await asyncio.wait_for(awaitable, PATIENCE)

    async def connect():
        channel = grpc.aio.insecure_channel(service.address, NO_PROXY)
        await channel.channel_ready()
        return Stub(channel, **options)

    def send(method, request, **more):
        call = runner.run(start(method, request, more))
        if streams(method):
            yield from iter(lambda: runner.run(awaited(call.read())), grpc.aio.EOF)
        else:
            yield runner.run(awaited(call))

    with asyncio.Runner() as runner:
        stub = runner.run(connect())
        stub.close = lambda: runner.run(stub.channel.close())
        try:
            yield stub, send
        finally:
            stub.close()
