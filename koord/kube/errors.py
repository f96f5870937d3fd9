"""What can go wrong between us and the API server."""

from collections.abc import Iterator
from contextlib import contextmanager


class KubeError(Exception):
    """Any failure to get a good answer from the API server."""


class UnreachableError(KubeError):
    """No credentials, no connection, or no answer in time."""


class ApiError(KubeError):
    """The API server answered with a failure."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """The request is malformed, forbidden or invalid, so the same one would fail again."""
        return self.status in (400, 403, 422)


class NotFoundError(ApiError):
    pass


class ConflictError(ApiError):
    """The object already exists, or changed since it was read."""


class GoneError(ApiError):
    """The resource version is too old to go on from; list again."""


def for_status(status: int, message: str) -> ApiError:
    return {404: NotFoundError, 409: ConflictError, 410: GoneError}.get(status, ApiError)(status, message)


@contextmanager
def expecting_kubernetes() -> Iterator[None]:
    """For a first request, which a proxy or a wrong address may answer with anything."""
    try:
        yield
    except (ValueError, LookupError, TypeError) as error:
        raise KubeError(f"the server does not answer as Kubernetes does: {error}") from None
