"""Caches that can tell why they are empty or behind. The daemons' own only log that, and try again."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from koord.kube.client import Change, Client, Listing, Obj
from koord.kube.errors import ApiError, GoneError, KubeError, NotFoundError
from koord.kube.informer import Cache, Kept

_FAILURES = (KubeError, ValueError, RecursionError)


def is_forbidden(error: Exception | None) -> bool:
    return isinstance(error, ApiError) and error.status == 403


@dataclass
class _Failures:
    """Of the latest list, and of the latest watch."""

    listing: Exception | None = None
    watching: Exception | None = None


@dataclass(frozen=True)
class _Noting(Client):
    failures: _Failures = field(default_factory=_Failures)

    def pages(self, kind: type[Obj], namespace: str = "", **selection: Any) -> Iterator[Listing[Obj]]:
        try:
            yield from super().pages(kind, namespace, **selection)
        except _FAILURES as error:
            self.failures.listing = error
            raise
        self.failures.listing = None

    def watch(self, kind: type[Obj], namespace: str = "", **selection: Any) -> Iterator[Change[Obj]]:
        self.failures.watching = None
        try:
            yield from super().watch(kind, namespace, **selection)
        except _FAILURES as error:
            self.failures.watching = None if isinstance(error, GoneError) else error
            raise


class Feed(Cache[Obj, Kept]):
    def __init__(
        self, what: str, client: Client, kind: type[Obj], digest: Callable[[Obj, Kept | None], Kept], **selection: Any
    ) -> None:
        self.what, self._failures = what, _Failures()
        super().__init__(_Noting(client.transport, client.timeout, failures=self._failures), kind, digest, **selection)

    def start(self, stop: threading.Event | None) -> None:
        """It lists once, and with `stop` then follows the changes."""
        threading.Thread(target=self._list_once if stop is None else lambda: self.run(stop), daemon=True).start()

    def settle(self) -> None:
        """Waits for the first list, or for its failure."""
        while not (self.synced.wait(0.02) or self._failures.listing):
            pass

    @property
    def failure(self) -> str:
        """Why there has been no list yet, unless it was only forbidden or the kind is not served."""
        if (error := self._failures.listing) and not (self.synced.is_set() or self.is_denied or self._is_unserved):
            return f"cannot list {self.what}: {error}"
        return ""

    @property
    def is_denied(self) -> bool:
        return is_forbidden(self._failures.listing)

    @property
    def is_behind(self) -> bool:
        is_absent = self.is_denied or self._is_unserved or self.failure
        return not is_absent and bool(self._failures.listing or self._failures.watching)

    def known(self) -> list[Kept] | None:
        """None if they could not be listed."""
        return None if self.is_denied or self.failure else [] if self._is_unserved else self.all()

    @property
    def _is_unserved(self) -> bool:
        return isinstance(self._failures.listing, NotFoundError)

    def _list_once(self) -> None:
        try:
            self._list()
        except Exception as error:  # Whatever it is, `settle` must not wait for ever.
            self._failures.listing = error
