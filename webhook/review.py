"""AdmissionReview, the envelope in which the API server asks and we answer."""

import base64
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from koord.api.meta import Json, Struct, decode

MAX_WARNINGS = 12
_MAX_WARNING_LENGTH = 320  # Together they stay within the 4,096 characters that the API server passes on.


class GroupResource(Struct, frozen=True, kw_only=True):
    resource: str = ""


class User(Struct, frozen=True, kw_only=True):
    username: str = ""


class Request(Struct, frozen=True, kw_only=True):
    uid: Annotated[str, Meta(min_length=1)]
    operation: str
    resource: GroupResource | None = None
    sub_resource: str = ""
    namespace: str = ""
    object: Json | None = None
    old_object: Json | None = None
    user_info: User = User()
    dry_run: bool | None = None

    def is_for(self, plural: str, sub_resource: str = "") -> bool:
        return self.sub_resource == sub_resource and (self.resource is None or self.resource.resource == plural)

    def subject(self) -> Json:
        if self.object is None:
            raise ValueError(f"request.object is missing from a {self.operation}")
        return self.object


class Review(Struct, frozen=True, kw_only=True):
    api_version: Literal["admission.k8s.io/v1", "admission.k8s.io/v1beta1"]
    kind: Literal["AdmissionReview"]
    request: Request

    @classmethod
    def decode(cls, body: bytes) -> "Review":
        """Raises ValueError. The second way is slower, but lets null stand for any field that is absent."""
        try:
            return msgspec.json.decode(body, type=cls)
        except msgspec.ValidationError:
            return decode(body, cls)

    def answer(self, response: Json) -> bytes:
        body = {"apiVersion": self.api_version, "kind": self.kind}
        return msgspec.json.encode(body | {"response": {"uid": self.request.uid} | response})


def allow(patch: Sequence[Json] = (), warnings: Sequence[str] = ()) -> Json:
    response: Json = {"allowed": True}
    if patch:
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(msgspec.json.encode(patch)).decode()}
    if warnings:
        more = len(warnings) - MAX_WARNINGS
        shown = [*warnings[:MAX_WARNINGS], *([f"and {more} more warnings"] if more > 0 else [])]
        response["warnings"] = list(map(_as_header, shown))
    return response


def _as_header(text: str) -> str:
    """The API server drops a warning that has a control character in it."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:_MAX_WARNING_LENGTH])


def deny(code: int, message: str) -> Json:
    return {"allowed": False, "status": {"code": code, "message": message}}
