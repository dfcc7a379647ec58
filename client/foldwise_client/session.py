"""The connection and the frame library, which all of the client's methods share."""

from typing import Any, Protocol, Self

from foldwise_client.connection import Connection
from foldwise_client.display import Evaluation
from foldwise_client.frames import Frames, Library


class Session:
    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        frames: Library = "pandas",
        timeout: float = 600,
        retries: int = 4,
    ) -> None:
        """`url` and `api_key` default to FOLDWISE_URL and FOLDWISE_API_KEY. `timeout` is for one reply."""
        self._connection = Connection(url, api_key, timeout=timeout, retries=retries)
        self._frames = Frames(frames)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _evaluation(self, method: str, *path: str, **options: Any) -> Evaluation:
        return Evaluation.model_validate(self._connection.json(method, "evaluations", *path, **options))

    def _frame(self, *path: str, **params: Any) -> Any:
        reply = self._connection.send("GET", *path, params=params | {"format": "parquet"})
        return self._frames.from_parquet(reply.content)


class Identified(Protocol):
    id: str


def id_of(subject: Identified | str) -> str:
    return subject if isinstance(subject, str) else subject.id
