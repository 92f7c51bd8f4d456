"""The attempts of an async httpx request."""

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from ._http import Fault, ResponseHolder, pass_on_retry_after, passed_through
from ._httpx_blame import blame, explain_text_timeout
from ._httpx_library import Library, core_of
from ._httpx_limits import limited_async
from ._native import remaining

if TYPE_CHECKING:
    from httpx import AsyncBaseTransport, Request, Response


class AsyncSending(ResponseHolder):
    def __init__(
        self,
        httpx: Library,
        transport: "AsyncBaseTransport",
        request: "Request",
        extensions: Mapping[str, Any],
        reads_body: bool,
    ) -> None:
        self.transport, self.request, self.extensions, self.reads_body = transport, request, extensions, reads_body
        self.httpx, self.fault = httpx, Fault()
        self.response: Response | None = None
        self.forks: list[Self] = []

    async def __call__(self) -> "Response":
        httpx, fault, extensions = self.httpx, self.fault, self.extensions
        fault.clear()
        if self.response is not None:
            await self.release()
        if (left := remaining()) is not None:
            self.request.extensions = limited_async(extensions, left, fault)
        try:
            self.response = response = await self.transport.handle_async_request(self.request)
        except BaseException as error:
            explain_text_timeout(error, extensions)
            fault.blame = fault.blame or blame(httpx, error, extensions)
            # The pool offers a free connection to all who wait, and those who lose wait again for its locks.
            if left is not None and passed_through(error, core_of(httpx)):
                fault.end_wait(left)
            raise
        if self.reads_body:
            try:
                await response.aread()
            except httpx.RequestError as error:
                fault.blame = fault.blame or blame(httpx, error, extensions)
                pass_on_retry_after(response, error)
                raise
        return response

    def fork(self) -> Self:
        # An attempt and the transports below it change their request. `copy.copy` would leave out its body.
        request = object.__new__(type(self.request))
        vars(request).update(vars(self.request), headers=self.request.headers.copy(), extensions=dict(self.extensions))
        self.forks.append(type(self)(self.httpx, self.transport, request, self.extensions, self.reads_body))
        return self.forks[-1]

    async def release(self) -> None:
        response, self.response = self.response, None
        if response is not None:
            await response.aclose()

    async def release_forks(self) -> None:
        """Closes the responses of the attempts that lost. An error in that is of no use to the caller."""
        while self.forks:
            with contextlib.suppress(Exception):
                await self.forks.pop().release()
