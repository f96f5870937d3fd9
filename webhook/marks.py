"""How a repeat call is told from a first one, which the request itself does not say.

The first call leaves a mark in metadata.selfLink, which the API server drops before it stores a pod. A pod's
author can write that field too, so the mark is signed, and fits only this user's request for a short while.
"""

import hmac
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from koord.admission.mutation import Visit
from webhook.review import Request

LIFETIME_SECONDS = 120
_PREFIX = "koordinator.sh/admission"


@dataclass(frozen=True)
class Marks:
    keys: Callable[[], Sequence[bytes]]  # Shared by the replicas. The first signs, and any may have signed.
    clock: Callable[[], float]

    def make(self, visit: Visit, request: Request) -> str:
        return _mark(self.keys()[0], visit, str(int(self.clock())), request)

    def visit_of(self, mark: object, request: Request) -> Visit:
        if not (isinstance(mark, str) and mark.isascii() and len(parts := mark.split("/")) == 5):
            return Visit.FIRST
        made_at = parts[3]
        if not (made_at.isdigit() and len(made_at) < 16 and abs(self.clock() - int(made_at)) <= LIFETIME_SECONDS):
            return Visit.FIRST
        for visit in (each for each in Visit if each == parts[2]):
            if any(hmac.compare_digest(mark, _mark(key, visit, made_at, request)) for key in self.keys()):
                return visit
        return Visit.FIRST


def _mark(key: bytes, visit: Visit, made_at: str, request: Request) -> str:
    # A dry run shows its mark to the author, so that one must not fit a real request.
    signed = [_PREFIX, visit, made_at, request.namespace, request.user_info.username, bool(request.dry_run)]
    return f"{_PREFIX}/{visit}/{made_at}/{hmac.digest(key, msgspec.json.encode(signed), 'sha256').hex()[:32]}"
