import asyncio
import socket
import threading
import time
from collections.abc import Iterator

import httpx
import pytest
import uvicorn
from answers import answer, model
from app import app
from fastapi.responses import StreamingResponse

from libbreaker import Breaker, ManualClock

breakers = {
    "open": Breaker("stock", clock=ManualClock()),
    "full": Breaker("stock", max_concurrent=1),
    "forced": Breaker("stock", mode="force_open"),
    "slow": Breaker("stock", timeout="1ms"),
}


@app.get("/work/{name}")
async def work(name: str) -> None:
    await breakers[name].execute_async(asyncio.Event().wait)


@app.get("/unprimed")
async def unprimed() -> StreamingResponse:
    return StreamingResponse(answer("whole"))


@pytest.fixture(scope="module")
def client() -> Iterator[httpx.Client]:
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        # uvicorn closes a connection after an error, so none is used twice.
        with httpx.Client(base_url=url, timeout=60, headers={"Connection": "close"}) as client:
            yield client
        server.should_exit = True
        thread.join()


@pytest.fixture(autouse=True)
def healthy() -> None:
    model.reset()
    model.configure(timeout="1min", mode="default")


def assert_unavailable(response: httpx.Response, seconds: str) -> None:
    assert (response.status_code, response.headers["Retry-After"], response.text) == (503, seconds, "Try again later")


def test_an_open_circuit_gives_the_time_left_rounded_up(client: httpx.Client) -> None:
    breakers["open"].trip("29100ms")
    assert_unavailable(client.get("/work/open"), "30")


@pytest.mark.parametrize("name", ["full", "forced", "slow"])
def test_an_error_with_no_wait_gives_one_second(client: httpx.Client, name: str) -> None:
    with breakers["full"].start():
        assert_unavailable(client.get(f"/work/{name}"), "1")


def test_other_errors_keep_their_status(client: httpx.Client) -> None:
    assert client.get("/work/unknown").status_code == 500


def test_a_stream_that_ends_is_a_success(client: httpx.Client) -> None:
    before = model.snapshot()
    assert client.get("/answer?question=whole").text == "one two"
    assert client.get("/answer?question=empty").text == ""
    assert model.snapshot().successes == before.successes + 2


def test_a_stream_is_refused_or_times_out_before_its_headers(client: httpx.Client) -> None:
    model.configure(timeout="1ms")
    assert_unavailable(client.get("/answer?question=hang"), "1")
    model.configure(mode="force_open")
    assert_unavailable(client.get("/answer?question=whole"), "1")


def test_without_the_dependency_a_rejection_is_a_broken_200(client: httpx.Client) -> None:
    model.configure(mode="force_open")
    with client.stream("GET", "/unprimed") as response, pytest.raises(httpx.RemoteProtocolError):
        response.read()
    assert response.status_code == 200


def test_a_later_error_cuts_the_stream_and_is_a_failure(client: httpx.Client) -> None:
    before = model.snapshot()
    with pytest.raises(httpx.RemoteProtocolError):
        client.get("/answer?question=break")
    assert model.snapshot().failures == before.failures + 1


def test_a_client_that_leaves_frees_its_slot_and_counts_as_nothing(client: httpx.Client) -> None:
    before = model.snapshot()
    with client.stream("GET", "/answer?question=pause") as response:
        assert next(response.iter_text()) == "one "
    deadline = time.monotonic() + 60
    while model.snapshot().in_flight and time.monotonic() < deadline:
        time.sleep(0.005)
    after = model.snapshot()
    assert (after.in_flight, after.successes, after.failures) == (0, before.successes, before.failures)
