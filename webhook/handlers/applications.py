"""Which namespaces' Applications may create our cluster-wide objects.

vela-core writes them with its own rights, and says on whose behalf only in a label. An Application can ask
for that label to be left off, and then set it as it likes. So that request is refused too.
"""

from collections.abc import Collection
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from koord.api import names
from koord.api.meta import DatedMeta, Json, Struct, convert
from webhook import review

FILTER_ANNOTATION = "app.oam.dev/filter-label-keys"
COMPONENT_TYPES = ("koordinator-colocation-profile", "koordinator-reservation", "koordinator-pod-migration-job")
_VELA_ACCOUNTS = "system:serviceaccount:vela-system:"
_VELA_MANAGER = "kubevela"


class _Written(Struct, frozen=True, kw_only=True):
    kind: str = "object"
    metadata: DatedMeta = DatedMeta()
    spec: Any = None


class _Component(Struct, frozen=True, kw_only=True):
    type: str = ""


class _ApplicationSpec(Struct, frozen=True, kw_only=True):
    components: tuple[_Component, ...] = ()


@dataclass(frozen=True)
class Applications:
    trusted: Collection[str] | None  # None trusts all.

    def validate_object(self, request: review.Request) -> Json:
        if self.trusted is None or request.operation not in ("CREATE", "UPDATE"):
            return review.allow()
        new, old = convert(request.subject(), _Written), convert(request.old_object or {}, _Written)
        if request.operation == "UPDATE" and _effect(new) == _effect(old):
            return review.allow()  # What is already there can still be released and removed.
        namespace = new.metadata.labels.get(names.APPLICATION_NAMESPACE)
        if namespace in self.trusted or (namespace is None and not _is_from_vela(new, request)):
            return review.allow()
        whose = f"in namespace {namespace}" if namespace else f"that omits the label {names.APPLICATION_NAMESPACE}"
        return self._deny(f"an Application {whose} may not create or change {new.kind} {new.metadata.name}")

    def validate_application(self, request: review.Request) -> Json:
        if self.trusted is None or request.operation not in ("CREATE", "UPDATE") or request.namespace in self.trusted:
            return review.allow()
        if added := sorted(_privileges(request.subject()) - _privileges(request.old_object or {})):
            return self._deny(f"an Application in namespace {request.namespace} may not {added[0]}")
        return review.allow()

    def _deny(self, what: str) -> Json:
        allowed = ", ".join(self.trusted or ()) or "none"
        return review.deny(
            HTTPStatus.FORBIDDEN, f"{what}; the koordinator addon's applicationNamespaces are: {allowed}"
        )


def _effect(written: _Written) -> object:
    """All that decides what the object does."""
    tags = written.metadata.annotations | written.metadata.labels
    return written.spec, {key: value for key, value in tags.items() if "koordinator.sh/" in key}


def _is_from_vela(written: _Written, request: review.Request) -> bool:
    managers = written.metadata.managed_fields if request.operation == "CREATE" else ()
    return (
        request.user_info.username.startswith(_VELA_ACCOUNTS)
        or names.APPLICATION_NAME in written.metadata.labels
        or any(each.manager == _VELA_MANAGER for each in managers)
    )


def _privileges(application: Json) -> set[str]:
    written = convert(application, _Written)
    types = {each.type.partition("@")[0] for each in convert(written.spec or {}, _ApplicationSpec).components}
    found = {f"use the component {name}" for name in types.intersection(COMPONENT_TYPES)}
    if names.APPLICATION_NAMESPACE in written.metadata.annotations.get(FILTER_ANNOTATION, ""):
        found.add(f"filter out the label {names.APPLICATION_NAMESPACE}")
    return found
