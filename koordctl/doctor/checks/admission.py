"""Whether the API server reaches the webhook, and can trust it."""

from collections.abc import Iterator
from datetime import UTC, datetime

from certs import issue, rotation
from certs.issue import KeyPair
from koord.api.core import MutatingWebhookConfiguration
from koordctl.doctor.checks.addon import REINSTALL
from koordctl.doctor.checks.components import logs
from koordctl.doctor.facts import CERTIFICATES, Facts
from koordctl.doctor.findings import Finding, failure, kubectl, unchecked, warning
from koordctl.doctor.objects import is_ours
from koordctl.doctor.probes import OUR_HOOKS
from koordctl.installed import WEBHOOK

_SERVICE = "koordinator-webhook-service"
_RENEW = "A running webhook mends this within a minute, so see why it does not"


def dry_run(facts: Facts) -> Iterator[Finding]:
    if not facts.has(WEBHOOK):
        for rule in facts.catalog().rules:
            cause = "the webhook is switched off, so the profile changes no new pod"
            yield failure("WebhookOff", cause, *facts.setting("webhook.enabled=true")).about("profile", rule.name)
        return
    if not any(isinstance(each, MutatingWebhookConfiguration) and is_ours(each) for each in facts.webhooks()):
        cause = "the webhook has no MutatingWebhookConfiguration, so the API server sends it no pod"
        yield failure("WebhookUnregistered", cause, f"{REINSTALL}. vela writes it once the webhook is ready")
        return
    if not facts.webhook_trials():
        cause = "every namespace is exempt from the webhook, so there is none to try a pod in"
        yield unchecked("DryRunRefused", cause, "Create one")
        return
    trial = facts.webhook_trials()[-1]
    fix = "See that its Service has endpoints, and that no firewall keeps the API server from its pods' port 9876"
    command = kubectl("describe", f"service/{_SERVICE}", namespace=facts.namespace)
    if OUR_HOOKS in trial.refusal and "failed calling webhook" in trial.refusal:
        yield failure("WebhookBlocksPods", f"new pods are refused: {trial.refusal}", fix, command)
    elif OUR_HOOKS in trial.refusal:
        cause = f"the webhook answers, but denies even a plain pod in {trial.namespace}: {trial.refusal}"
        yield failure("WebhookDeniesPods", cause, "Mend or narrow that profile")
    elif trial.refusal:
        cause = f"no pod could be tried on the webhook: in {trial.namespace}, {trial.refusal}"
        yield unchecked("DryRunRefused", cause, "Run this as a user who may create a pod in the namespace default")
    elif not trial.was_changed:
        cause = f"a dry-run pod in {trial.namespace} was admitted without the webhook, so new pods miss their profiles"
        yield failure("WebhookBypassed", cause, f"{fix}, and that no one has edited its registration", command)


def certificates(facts: Facts) -> Iterator[Finding]:
    if not facts.has(WEBHOOK):
        return
    secret, now = facts.secret(), datetime.fromtimestamp(facts.now, UTC)
    data, host = secret.data if secret else {}, f"{_SERVICE}.{facts.namespace}.svc"
    pair = KeyPair.load(data.get("cert.pem", b""), data.get("key.pem", b""))
    authorities, command = issue.load_bundle(data.get("ca-cert.pem", b"")), logs(facts, WEBHOOK)

    def invalid(why: str) -> Finding:
        return failure("CertificateInvalid", why, _RENEW, command).about("secret", f"{facts.namespace}/{CERTIFICATES}")

    if pair is None:
        yield invalid("it has no usable serving certificate" if secret else "it is missing")
        return
    leaf = pair.certificate
    if not issue.is_valid(leaf, now):
        start, end = leaf.not_valid_before_utc, leaf.not_valid_after_utc
        yield invalid(f"the serving certificate is valid only from {start:%F %R} to {end:%F %R} UTC")
    elif not issue.covers(leaf, [host]):
        yield invalid(f"the serving certificate is not for {host}")
    elif not (signers := [each for each in authorities if issue.is_trusted(leaf, [each], now)]):
        yield invalid("no CA in it that is still valid has signed the serving certificate")
    else:
        margins = (("serving", leaf, rotation.LEAF_MARGIN), ("CA", signers[0], rotation.AUTHORITY_MARGIN))
        for role, each, margin in margins:
            if not issue.is_valid(each, now + margin):
                cause = f"the {role} certificate expires on {each.not_valid_after_utc:%F}, and is overdue for renewal"
                yield warning("CertificateExpiring", cause, _RENEW, command)
        for hook in facts.our_hooks():
            if not issue.is_trusted(leaf, issue.load_bundle(hook.client_config.ca_bundle), now):
                cause = "its caBundle does not vouch for the serving certificate, so the API server cannot call it"
                yield failure("CertificateUntrusted", cause, _RENEW, command).about("webhook", hook.name)
