"""Names a place in a bucket, and says whether one place lies inside another."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

S3_PATH = re.compile(r"s3://(?P<bucket>[a-z0-9][a-z0-9._-]{1,254})(?:/(?P<key>[^\x00-\x1f\x7f]*))?")


@dataclass(frozen=True)
class BucketPath:
    """An object or a folder: the bucket's name, and then each name of the key."""

    names: tuple[str, ...]

    @classmethod
    def parse(cls, address: str) -> "BucketPath":
        """Read s3://bucket/key, or raise ValueError. The key is taken letter by letter, as S3 does."""
        match = S3_PATH.fullmatch(address)
        if match is None:
            raise ValueError("it is not written as s3://bucket/key")

        key = (match["key"] or "").removesuffix("/")
        names = key.split("/") if match["key"] else []
        if not all(is_plain_name(name) for name in names):
            raise ValueError("its key has an empty name, or one such as '..'")
        return cls((match["bucket"], *names))

    @classmethod
    def of_url(cls, url: str) -> "BucketPath":
        """Find where an operator's URL points. It may hold credentials, escapes and options."""
        parts = urlsplit(url)
        names = [name for name in unquote(parts.path).split("/") if name]
        return cls((parts.hostname or "", *names))

    @property
    def path(self) -> str:
        return "/".join(self.names)

    def __str__(self) -> str:
        return f"s3://{self.path}"

    def holds(self, other: "BucketPath") -> bool:
        """Say whether the other is this place, or inside it. Whole names count, so `a/b` does not hold `a/bc`."""
        return other.names[: len(self.names)] == self.names


def is_plain_name(name: str) -> bool:
    """Say whether no server, however it tidies a path, can take this name for a step upward or for none."""
    steps = re.split(r"[/\\]", unquote(name))
    return name != "" and not {".", ".."} & set(steps)
