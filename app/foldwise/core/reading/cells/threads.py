"""Works on several chunks at once."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADS = min(4, os.cpu_count() or 1)


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], *, threads: int = _THREADS
) -> Iterator[Result]:
    """Map in threads and in order. Unlike `Executor.map`, it holds only a few items in memory at a time."""
    items = iter(items)
    first_two = list(islice(items, 2))
    if len(first_two) < 2:
        # A small table is one chunk, and a thread would only delay it.
        yield from map(function, first_two)
        return

    # Once an iterator has passed a list, it lets go of it.
    items = chain(iter(first_two), items)
    del first_two
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
