"""The objects that stand for a running gRPC call, sync and aio. test_grpc.py runs this file."""

import asyncio
import queue
import threading

import grpc
import pytest

from grpc_rig import Stub, aio_stub, argument, serving, streams, sync_stub
from grpc_suite_rules import Code, every_kind
from libbreaker import CallTimeoutError, CircuitOpenError
from support import PATIENCE, assert_counts, examples_in, items_of, settle, until

HANG = {"hang": True}


@pytest.fixture
def service():
    with serving() as service:
        yield service
    until(lambda: all(thread.name != "libbreaker-grpc" for thread in threading.enumerate()))


def start(stub, method, request):
    multi_callable = getattr(stub, method)
    return (multi_callable if streams(method) else multi_callable.future)(argument(method, request))


async def reached(condition):
    await asyncio.to_thread(until, condition)


@every_kind
@pytest.mark.parametrize("how", ["cancel", "drop"])
def test_a_call_does_not_block_and_giving_it_up_frees_everything(service, clock, method, how):
    with sync_stub(service, clock=clock, timeout="1h") as stub:
        call = start(stub, method, HANG)
        until(lambda: service.seen)
        assert (call.done(), call.is_active(), stub.breaker.snapshot().in_flight) == (False, True, 1)
        if how == "cancel":
            with pytest.raises(grpc.FutureTimeoutError):
                call.result(0)
            assert (call.cancel(), call.cancel(), call.cancelled(), call.code()) == (True, False, True, Code.CANCELLED)
            with pytest.raises(grpc.RpcError if streams(method) else grpc.FutureCancelledError):
                next(call) if streams(method) else call.result()
        del call
        until(lambda: service.hangs_closed and stub.breaker.snapshot().in_flight == 0)
    assert_counts(stub.breaker, ignored=1, failures=0)


def test_futures_queue_without_blocking_and_a_cancelled_one_leaves_the_queue(service, clock):
    with sync_stub(service, clock=clock, max_concurrent=1, max_queue=2, max_wait="1h") as stub:
        request = {"order": 7}
        first, second, third = stub.Get.future(HANG), stub.Get.future(HANG), stub.Get.future(request)
        request["order"] = 8
        assert_counts(stub.breaker, in_flight=1, queued=2)
        second.cancel()
        until(lambda: service.seen and stub.breaker.snapshot().queued == 1)
        first.cancel()
        assert (third.result(PATIENCE), third.code(), third.exception()) == ({"order": 7}, Code.OK, None)
    assert service.seen == [HANG, {"order": 7}]


def test_a_futures_callbacks_and_status_are_those_of_its_last_attempt(service):
    ended = queue.Queue()
    with sync_stub(service, retries=1, retry_delay=0, consecutive_failures=2) as stub:
        for request in {"code": 14, "times": 1}, {"code": 14, "pushback": "0"}, {}:
            stub.Get.future(request).add_done_callback(ended.put)
            call = ended.get(timeout=PATIENCE)
            assert (call.done(), call.add_callback(print)) == (True, False)
            assert call.code() is (Code.OK if "times" in request else Code.UNAVAILABLE)
            assert (("grpc-retry-pushback-ms", "0") in tuple(call.trailing_metadata())) == ("pushback" in request)
        assert isinstance(call.exception(), CircuitOpenError)
        stub.breaker.configure(fallback="spare")
        response, call = stub.Get.with_call({})
        assert (response, call.code()) == ("spare", Code.OK)


def test_a_conversation_has_its_metadata_first_and_is_done_only_at_its_end(service):
    requests, ended = queue.Queue(), threading.Event()
    with sync_stub(service) as stub:
        call = stub.Chat(iter(requests.get, None))
        assert call.add_callback(ended.set)
        assert dict(call.initial_metadata()) == {"greeting": "hello"}
        requests.put({"messages": 1})
        assert (next(call), call.done(), ended.is_set()) == (0, False, False)
        requests.put(None)
        assert (list(call), call.code(), ended.wait(PATIENCE)) == ([], Code.OK, True)


def test_an_unread_stream_holds_no_slot_and_cancelling_it_later_is_no_failure(service):
    with sync_stub(service) as stub:
        call = stub.Watch({"messages": 1, "hang": True})
        until(lambda: service.hangs and stub.breaker.snapshot().successes)
        assert next(call) == 0 and call.cancel()
        with pytest.raises(grpc.RpcError):
            next(call)
        until(lambda: service.hangs_closed)
    assert_counts(stub.breaker, failures=0, in_flight=0)


@pytest.mark.parametrize("breaker_is", ["inside", "outside"])
def test_it_works_with_sync_interceptors(service, breaker_is):
    class Noting(grpc.UnaryUnaryClientInterceptor):
        def intercept_unary_unary(self, continuation, details, request):
            codes.append((call := continuation(details, request)).code())
            return call

    codes, options = [], {"consecutive_failures": 2, "retries": 1, "retry_delay": 0}
    with sync_stub(service, **options if breaker_is == "inside" else {}) as stub:
        intercepted = grpc.intercept_channel(stub.channel, Noting())
        stub.use(intercepted)
        stub = stub if breaker_is == "inside" else Stub(intercepted, **options)
        assert stub.Get({}) == stub.Get.future({}).result() == {}
        assert stub.Get.future({"code": 14}).code() is Code.UNAVAILABLE
        with pytest.raises(CircuitOpenError):
            stub.Get({})
    assert codes == [Code.OK] * 2 + [Code.UNAVAILABLE] * 2


@every_kind
@pytest.mark.parametrize("how", ["call", "task", "channel"])
async def test_cancelling_an_aio_call_frees_everything(service, clock, method, how):
    async def finish():
        await (items_of(call) if streams(method) else call)

    async with aio_stub(service, clock=clock, timeout="1h") as stub:
        call, ended = getattr(stub, method)(argument(method, HANG)), asyncio.Event()
        call.add_done_callback(lambda _: ended.set())
        task = asyncio.create_task(finish())
        await reached(lambda: service.seen)
        assert not call.done()
        await stub.channel.close() if how == "channel" else (call if how == "call" else task).cancel()
        await asyncio.wait([task])
        await ended.wait()
        assert (task.cancelled(), call.cancelled(), await call.code()) == (True, True, Code.CANCELLED)
        await reached(lambda: service.hangs_closed)
    assert_counts(stub.breaker, ignored=1, failures=0, in_flight=0)


async def test_a_dropped_aio_stream_is_cancelled(service, clock):
    async with aio_stub(service, clock=clock) as stub:
        call = stub.Watch(HANG)
        await reached(lambda: service.seen)
        del call
        await reached(lambda: service.hangs_closed)
    assert_counts(stub.breaker, ignored=1, in_flight=0)


async def test_aio_requests_can_be_written_one_by_one(service):
    async with aio_stub(service) as stub:
        upload, chat = stub.Upload(), stub.Chat()
        await chat.wait_for_connection()
        assert dict(tuple(await chat.initial_metadata())) == {"greeting": "hello"}
        for _ in range(2):
            await upload.write({})
            await chat.write({"messages": 1})
            assert await chat.read() == 0
        await asyncio.gather(upload.done_writing(), chat.done_writing())
        assert (await upload, await chat.read(), await chat.code()) == ([{}, {}], grpc.aio.EOF, Code.OK)
        with pytest.raises(asyncio.InvalidStateError):
            await chat.write({})
    assert_counts(stub.breaker, successes=2, in_flight=0)


async def test_a_rejected_aio_call_refuses_a_write_unless_a_fallback_answers(service):
    async with aio_stub(service, mode="force_open") as stub:
        call = stub.Upload()
        for step in call.write({}), call.wait_for_connection(), call:
            with pytest.raises(CircuitOpenError):
                await step
        assert (await call.code(), call.done(), len(await call.initial_metadata())) == (Code.UNAVAILABLE, True, 0)
        stub.breaker.configure(fallback=lambda: asyncio.sleep(0, "spare"))
        call = stub.Upload()
        await call.write({})
        await call.done_writing()
        assert (await call, await call.code()) == ("spare", Code.OK)


@pytest.mark.parametrize(("method", "writes", "timeouts"), [("Upload", 1, 0), ("Chat", 0, 0), ("Chat", 1, 1)])
async def test_a_timeout_in_the_wait_for_the_callers_own_request_is_neutral(service, clock, method, writes, timeouts):
    async with aio_stub(service, clock=clock, timeout="1min") as stub:
        call = getattr(stub, method)()
        await call.wait_for_connection()
        for _ in range(writes):
            await call.write({})
        clock.advance("1min")
        await settle()
        with pytest.raises(CallTimeoutError):
            await call.write({})
    assert_counts(stub.breaker, timeouts=timeouts, ignored=1 - timeouts)


async def test_it_works_with_aio_interceptors(service):
    class Noting(grpc.aio.UnaryStreamClientInterceptor):
        async def intercept_unary_stream(self, continuation, details, request):
            noted.append(request)
            return await continuation(details, request)

    noted = []
    async with aio_stub(service, [Noting()], retries=1, retry_delay=0) as stub:
        assert await items_of(stub.Watch({"code": 14, "times": 1})) == []
        assert await items_of(stub.Watch({"messages": 2})) == [0, 1]
    assert (len(noted), stub.breaker.snapshot().successes) == (3, 2)


def test_the_manuals_code_runs(service, tmp_path, capsys):
    for code in examples_in("python-clients.md", tmp_path):
        if "import grpc" in code:
            exec(code.replace("prices.example.com:50051", service.address).replace("shop.Prices", "test.Cases"), {})
    assert capsys.readouterr().out.split() == ["b'{}'", "b'{}'", "b'0'", "b'1'"]
