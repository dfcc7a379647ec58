"""The connection and the frame library, which all of the client's methods share."""

from typing import Any, Protocol, Self

from foldwise_client.connection import Connection
from foldwise_client.display import Evaluation
from foldwise_client.frames import FrameLibrary, LibraryName


class Session:
    """The part of `Client` that connects. Its methods are in `resources.py`, `results.py` and `client.py`."""

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        frames: LibraryName = "pandas",
        timeout: float = 600,
        retries: int = 4,
    ) -> None:
        """Prepare to call a service. Nothing is sent yet.

        `url` and `api_key` default to FOLDWISE_URL and FOLDWISE_API_KEY. `frames` is the kind of frame that methods
        return. `timeout` is the seconds to wait for one reply, and `retries` the further tries after a passing fault.
        """
        self._connection = Connection(url, api_key, timeout=timeout, retries=retries)
        self._frames = FrameLibrary(frames)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request_evaluation(self, method: str, *path: str, **options: Any) -> Evaluation:
        """Send a request under /v1/evaluations whose reply is an evaluation."""
        reply = self._connection.json(method, "evaluations", *path, **options)
        return Evaluation.model_validate(reply)

    def _download_parquet(self, *path: str, **params: Any) -> bytes:
        reply = self._connection.send("GET", *path, params=params | {"format": "parquet"})
        return reply.content

    def _download_frame(self, *path: str, **params: Any) -> Any:
        parquet = self._download_parquet(*path, **params)
        return self._frames.from_parquet(parquet)


class HasId(Protocol):
    id: str


def id_of(subject: HasId | str) -> str:
    """Give the id of an object, or the id that was passed in its place."""
    return subject if isinstance(subject, str) else subject.id
