"""The attempts of an aiohttp request."""

import asyncio
import copy
import functools
from typing import Any, Self, cast

import aiohttp
from aiohttp.client import IDEMPOTENT_METHODS

from ._aiohttp_bodies import Upload
from ._http import Blame, Fault, ResponseHolder, passed_through
from ._native import remaining


def can_resend(request: aiohttp.ClientRequest) -> bool:
    return is_in_memory(request.body)


def is_in_memory(body: object) -> bool:
    if isinstance(body, aiohttp.MultipartWriter):
        return all(is_in_memory(part) for part, *_ in body)
    return isinstance(body, bytes | aiohttp.BytesPayload)


def aiohttp_resends(request: aiohttp.ClientRequest, error: Exception) -> bool:
    """aiohttp sends a request once more if its connection is dropped, as a server may do to an idle one."""
    return (
        isinstance(error, aiohttp.ClientOSError | aiohttp.ServerDisconnectedError)
        and not isinstance(error, aiohttp.ClientConnectorError)
        and request.method in IDEMPOTENT_METHODS
        and request.session._retry_connection
    )


def is_total_timeout(error: BaseException) -> bool:
    """Whether the caller's `ClientTimeout(total=)` has passed, after which every attempt would fail at once."""
    return type(error) is TimeoutError


def waited_for_the_connector(error: BaseException | None) -> bool:
    """Only its place tells, as it is a cancellation or a timeout that one has caused."""
    while error is not None and not passed_through(error, "aiohttp", "_wait_for_available_connection"):
        error = error.__cause__ if isinstance(error, TimeoutError) else None
    return error is not None


def blame(request: aiohttp.ClientRequest, error: BaseException) -> Blame:
    if waited_for_the_connector(error):
        return "refused"
    if isinstance(body := cast(object, request.body), Upload) and body.explains(error):
        return "ignored"
    unsendable = isinstance(error, ValueError | TypeError) and not isinstance(error, OSError)
    if request.session.closed or (unsendable and passed_through(error, "aiohttp", "_connect_and_send_request")):
        return "ignored"
    return None


class Sending(ResponseHolder):
    def __init__(self, request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType) -> None:
        self.request, self.handler, self.fault = request, handler, Fault()
        self.response: aiohttp.ClientResponse | None = None
        self.forks: list[Self] = []
        self.is_first = True

    async def __call__(self) -> aiohttp.ClientResponse:
        await self.release()
        is_first, self.is_first = self.is_first, False
        try:
            return await self.send()
        except Exception as error:
            if not (is_first and aiohttp_resends(self.request, error) and can_resend(self.request)):
                raise
        # Within the attempt, since an idle connection that was closed says nothing about the server.
        return await self.send()

    async def send(self) -> aiohttp.ClientResponse:
        self.fault.clear()
        request, left = self.fresh_request(), remaining()
        connector = request.session.connector
        queues = left is not None and connector and connector._available_connections(request.connection_key) <= 0
        if queues:
            vars(request)["send"] = functools.partial(self.send_after_queue, request.send, left or 0)
        try:
            self.response = await self.handler(request)
        except BaseException as error:
            self.fault.blame = blame(request, error)
            if queues:
                self.fault.end_wait(left or 0)
            raise
        return self.response

    def send_after_queue(self, send: Any, left: float, connection: object) -> Any:
        self.fault.end_wait(left)
        return send(connection)

    def fresh_request(self) -> aiohttp.ClientRequest:
        """A copy, since sending changes a request, as later middlewares may."""
        request = copy.copy(self.request)
        request.headers = request.headers.copy()
        if request._continue is not None:
            request._continue = asyncio.get_running_loop().create_future()
        if not can_resend(request):
            request._body = cast(Any, Upload(request._body, self.fault))
        return request

    def fork(self) -> Self:
        self.forks.append(fork := type(self)(self.request, self.handler))
        fork.is_first, self.is_first = self.is_first, False
        return fork

    async def release(self) -> None:
        response, self.response = self.response, None
        if response is not None:
            response.release()

    def release_all_but(self, delivered: object) -> None:
        for response in self.response, *(fork.response for fork in self.forks):
            if response is not None and response is not delivered:
                response.release()
