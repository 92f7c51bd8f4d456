from collections.abc import Iterator

import openai
import pytest
from llm import connect, registry

from conftest import Server
from libbreaker import Breaker, CallTimeoutError, CircuitOpenError


@pytest.fixture
def sdk(server: Server) -> Iterator[openai.OpenAI]:
    with connect(server.url, "no key") as sdk:
        assert ask(sdk) == "hello"
        server.bodies.clear()
        yield sdk


@pytest.fixture
def breaker(sdk: openai.OpenAI, server: Server) -> Breaker:
    breaker: Breaker = registry.get(server.url)
    return breaker


def ask(sdk: openai.OpenAI, headers: dict[str, str] | None = None) -> str | None:
    completion = sdk.chat.completions.create(model="any", messages=[], extra_headers=headers)
    return completion.choices[0].message.content


@pytest.mark.parametrize(
    ("status", "error", "failures"),
    [(429, openai.RateLimitError, 1), (503, openai.InternalServerError, 1), (400, openai.BadRequestError, 0)],
)
def test_a_status_is_the_usual_error_and_nobody_retries(
    sdk: openai.OpenAI, breaker: Breaker, server: Server, status: int, error: type[Exception], failures: int
) -> None:
    breaker.configure(retries=2)
    server.statuses = [status]
    with pytest.raises(error):
        ask(sdk)
    assert (len(server.bodies), breaker.snapshot().failures) == (1, failures)


def test_a_rejection_comes_through_as_it_is(sdk: openai.OpenAI, breaker: Breaker, server: Server) -> None:
    breaker.configure(consecutive_failures=1, open_for="1h")
    server.statuses = [503]
    with pytest.raises(openai.InternalServerError):
        ask(sdk)
    with pytest.raises(CircuitOpenError) as raised:
        ask(sdk)
    assert not isinstance(raised.value, openai.APIError)
    assert len(server.bodies) == 1


def test_a_timeout_is_wrapped(sdk: openai.OpenAI, breaker: Breaker, server: Server) -> None:
    breaker.configure(timeout="100ms")
    server.statuses = [None]
    with pytest.raises(openai.APITimeoutError) as raised:
        ask(sdk)
    assert isinstance(raised.value.__cause__, CallTimeoutError)


def test_an_idempotency_key_allows_our_retries(sdk: openai.OpenAI, breaker: Breaker, server: Server) -> None:
    breaker.configure(retries=1, retry_delay=0)
    server.statuses = [503]
    assert ask(sdk, {"Idempotency-Key": "question 7"}) == "hello"
    assert len(server.bodies) == 2


def test_the_sdks_own_retries_would_triple_the_calls(
    sdk: openai.OpenAI, breaker: Breaker, server: Server, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    server.statuses = [503] * 4
    with pytest.raises(openai.InternalServerError):
        ask(sdk.with_options(max_retries=openai.DEFAULT_MAX_RETRIES))
    assert (len(server.bodies), breaker.snapshot().failures) == (3, 3)
