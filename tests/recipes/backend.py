"""Stands in for the reader's own code. The question says how the answer goes."""

import asyncio
from collections.abc import AsyncIterator


async def tokens(question: str) -> AsyncIterator[str]:
    if question == "empty":
        return
    if question == "hang":
        await asyncio.Event().wait()
    yield "one "
    if question == "pause":
        await asyncio.Event().wait()
    if question == "break":
        raise ConnectionError
    yield "two"
