"""AdmissionReview, the envelope in which the API server asks and we answer."""

import base64
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from koord.api.meta import Json, Struct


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

    def is_for(self, plural: str) -> bool:
        return not self.sub_resource and (self.resource is None or self.resource.resource == plural)

    def subject(self) -> Json:
        if self.object is None:
            raise ValueError(f"request.object is missing from a {self.operation}")
        return self.object


class Review(Struct, frozen=True, kw_only=True):
    api_version: Literal["admission.k8s.io/v1", "admission.k8s.io/v1beta1"]
    kind: Literal["AdmissionReview"]
    request: Request

    def answer(self, response: Json) -> bytes:
        body = {"apiVersion": self.api_version, "kind": self.kind}
        return msgspec.json.encode(body | {"response": {"uid": self.request.uid} | response})


def allow(patch: Sequence[Json] = (), warnings: Sequence[str] = ()) -> Json:
    response: Json = {"allowed": True}
    if patch:
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(msgspec.json.encode(patch)).decode()}
    return response | ({"warnings": warnings} if warnings else {})


def deny(code: int, message: str) -> Json:
    return {"allowed": False, "status": {"code": code, "message": message}}
