"""Channels under OpenTelemetry's instrumentation, and other interceptors of its kind. test_grpc.py runs this file."""

import gc
import threading

import grpc
import pytest
from opentelemetry import trace
from opentelemetry.instrumentation.grpc import GrpcAioInstrumentorClient, GrpcInstrumentorClient
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from grpc_rig import NO_PROXY, Stub, aio, blocking, futures, serving, streams, sync_stub
from grpc_suite_rules import Code, ending_of, every_kind
from libbreaker import CallTimeoutError
from support import assert_counts, until

exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)


@pytest.fixture(scope="module", autouse=True)
def instrumented():
    instrumentors = GrpcInstrumentorClient(), GrpcAioInstrumentorClient()
    for instrumentor in instrumentors:
        instrumentor.instrument()
    yield
    for instrumentor in instrumentors:
        instrumentor.uninstrument()
    gc.collect()


@pytest.fixture
def service(caplog):
    exporter.clear()
    with serving() as service:
        yield service
    until(lambda: all(thread.name != "libbreaker-grpc" for thread in threading.enumerate()))
    assert caplog.get_records("call") == []


def spans_of(method):
    return [span for span in exporter.get_finished_spans() if span.name.endswith(method)]


@every_kind
@pytest.mark.parametrize("client", [blocking, futures, aio])
def test_the_codes_and_the_timeout_hold(service, clock, client, method):
    def advance():
        until(lambda: service.hangs)
        clock.advance("1h")

    with client(service, clock=clock, timeout="1h") as (stub, send):
        assert len(list(send(method, {"messages": 2}))) == (2 if streams(method) else 1)
        assert "traceparent" in service.metadata
        for code in Code.NOT_FOUND, Code.UNAVAILABLE:
            assert ending_of(send(method, {"code": code.value[0]}))[1].code() is code
        assert_counts(stub.breaker, successes=2, failures=1)
        if streams(method):
            threading.Thread(target=advance).start()
            assert isinstance(ending_of(send(method, {"hang": True}))[1], CallTimeoutError)
            until(lambda: service.hangs_closed)
        else:  # Such a call is ended by its deadline, which is in real time.
            stub.breaker.configure(timeout="20ms")
            assert ending_of(send(method, {"hang": True}))[1].code() is Code.DEADLINE_EXCEEDED
    assert_counts(stub.breaker, in_flight=0)
    until(lambda: len(spans_of(method)) >= 3)


@pytest.mark.parametrize("messages", [0, 1])
@pytest.mark.parametrize("how", ["cancel", "drop"])
def test_giving_up_a_stream_ends_its_call_and_its_span(service, how, messages):
    with sync_stub(service) as stub:
        call = stub.Watch({"messages": messages, "hang": True})
        until(lambda: service.hangs)
        assert [next(call) for _ in range(messages)] == [0] * messages
        if how == "cancel":
            assert (call.cancel(), call.code(), ending_of(call)[1].code()) == (True, Code.CANCELLED, Code.CANCELLED)
        call = None
        until(lambda: service.hangs_closed and spans_of("Watch"))
    assert_counts(stub.breaker, failures=0)


def test_a_stream_is_retried_has_its_status_and_counts_when_it_breaks(service):
    with sync_stub(service, retries=1, retry_delay=0) as stub:
        call = stub.Watch({"code": 14, "times": 1})
        assert (list(call), call.code(), len(spans_of("Watch"))) == ([], Code.OK, 2)
        call = stub.Watch({"messages": 1, "code": 13})
        assert (ending_of(call)[0], call.code(), call.details()) == ([0], Code.INTERNAL, "as asked")
    assert_counts(stub.breaker, failures=2, retries=1)


def test_an_interceptor_of_the_callers_may_give_a_generator_too(service):
    class Doubling(grpc.StreamStreamClientInterceptor):
        def intercept_stream_stream(self, continuation, details, requests):
            return (2 * response for response in continuation(details, requests))

    with grpc.intercept_channel(grpc.insecure_channel(service.address, NO_PROXY), Doubling()) as channel:
        call = Stub(channel).Chat(iter([{"messages": 2, "hang": True}]))
        assert (next(call), next(call), dict(call.initial_metadata())) == (0, 2, {"greeting": "hello"})
        until(lambda: service.hangs)
        assert call.cancel()
        until(lambda: service.hangs_closed)
