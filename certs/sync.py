"""Keeps the Secret, each webhook's caBundle and this replica's certificate in step. Every replica runs it."""

import base64
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from prometheus_client import Gauge

from certs import issue, rotation
from certs.issue import KeyPair
from certs.serving import ServingCertificate
from koord.api.core import Secret, WebhookConfiguration
from koord.api.meta import Json
from koord.kube.client import Client, if_unchanged
from koord.kube.events import Notice, Recorder
from koord.kube.informer import Informer
from koord.kube.queue import Requeue

EXPIRY = Gauge("koord_webhook_certificate_expiry_seconds", "Unix time of expiry.", ["certificate"])
REMAINING = Gauge("koord_webhook_certificate_remaining_seconds", "Time to expiry.", ["certificate"])
RECHECK_SECONDS = 60.0
SETTLE_SECONDS = 5.0  # For every API server to see a new caBundle.


@dataclass
class CertificateSync:
    client: Client
    events: Recorder
    namespace: str
    secret_name: str
    hosts: Sequence[str]
    configurations: Sequence[Informer[Any]]
    serving: ServingCertificate
    clock: Callable[[], float] = time.time
    done_once: threading.Event = field(default_factory=threading.Event)
    _published: tuple[bytes, float] = (b"", 0.0)
    _missing_since: float | None = None
    _labels: dict[str, str] = field(default_factory=dict)  # They say whose the Secret is to remove.

    def reconcile(self, _key: str) -> Requeue:
        now = datetime.fromtimestamp(self.clock(), UTC)
        # The order matters. With the Secret read last and live, a replica that is behind holds an old
        # version of a configuration, and so cannot put an old bundle back.
        configurations: list[WebhookConfiguration] = [c for each in self.configurations for c in each.all()]
        secret = self.client.get(Secret, self.secret_name, self.namespace)
        if (wait := self._seconds_until_replacing(secret)) > 0:
            return Requeue(wait)
        published = b"\n".join(hook.client_config.ca_bundle for each in configurations for hook in each.webhooks)

        served = self.serving.pair.certificate if self.serving.pair else None
        plan = rotation.plan(secret.data if secret else {}, self.hosts, published=published, now=now, served=served)
        if plan.reasons:
            notice = Notice("CertificatesUpdated", "; ".join(plan.reasons), warning=False)
            self.events.emit(self._store(secret, plan), notice)
        for configuration in configurations:
            self._publish(configuration, plan.bundle)
        if self._published[0] != plan.bundle:
            self._published = (plan.bundle, self.clock())

        self.serving.expect(plan.leaf)
        wait = self._seconds_until_switch(plan, now)
        if wait <= 0:
            self._switch(plan.leaf)
        self._export("ca", plan.authority)
        self.done_once.set()
        return Requeue(wait if wait > 0 else RECHECK_SECONDS)

    def _seconds_until_replacing(self, secret: Secret | None) -> float:
        """The Secret also goes when the addon is removed. Our rights then go too, if we wait a moment."""
        if secret is not None:
            self._labels, self._missing_since = secret.metadata.labels, None
        if secret is not None or self.serving.pair is None:
            return 0.0
        self._missing_since = self._missing_since or self.clock()
        return self._missing_since + SETTLE_SECONDS - self.clock()

    def _store(self, secret: Secret | None, plan: rotation.Plan) -> Secret:
        """Of two replicas that write at once, one gets a conflict, and on its retry takes the other's."""
        metadata: Json = {"annotations": {rotation.FORMAT_ANNOTATION: rotation.FORMAT_VERSION}}
        body = {"metadata": metadata, "data": {key: _base64(pem) for key, pem in plan.secret_data().items()}}
        if secret is None:
            metadata |= {"name": self.secret_name, "namespace": self.namespace, "labels": self._labels}
            return self.client.create(Secret, body)
        metadata["resourceVersion"] = secret.metadata.resource_version
        return self.client.patch(secret, body)

    def _publish(self, configuration: WebhookConfiguration, bundle: bytes) -> None:
        changes: list[Json] = [
            {"op": "add", "path": f"/webhooks/{position}/clientConfig/caBundle", "value": _base64(bundle)}
            for position, hook in enumerate(configuration.webhooks)
            if hook.client_config.ca_bundle != bundle
        ]
        if changes:
            self.client.patch(configuration, [if_unchanged(configuration.metadata.resource_version), *changes])

    def _seconds_until_switch(self, plan: rotation.Plan, now: datetime) -> float:
        current = self.serving.pair
        if current is None or current.certificate == plan.leaf.certificate:
            return 0.0
        if not issue.is_trusted(current.certificate, issue.load_bundle(plan.bundle), now):
            return 0.0
        return self._published[1] + SETTLE_SECONDS - self.clock()

    def _switch(self, leaf: KeyPair) -> None:
        if self.serving.pair is None or self.serving.pair.certificate != leaf.certificate:
            self.serving.install(leaf)
            self._export("serving", leaf)

    def _export(self, role: str, pair: KeyPair) -> None:
        expires_at = pair.certificate.not_valid_after_utc.timestamp()
        EXPIRY.labels(role).set(expires_at)
        REMAINING.labels(role).set_function(lambda: expires_at - self.clock())


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
