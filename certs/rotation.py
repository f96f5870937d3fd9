"""What the certificate Secret should hold.

A new CA joins the old ones in the bundle, and they leave it only after OVERLAP. Replicas switch to a new
serving certificate well inside that time, so no handshake meets a certificate that the bundle lacks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography.x509 import Certificate

from certs import issue
from certs.issue import KeyPair

FORMAT_ANNOTATION = "koordinator.sh/format-version"
FORMAT_VERSION = "1"

AUTHORITY_NAME = "webhook-cert-ca"
AUTHORITY_MARGIN = timedelta(days=365)
LEAF_MARGIN = timedelta(days=183)
OVERLAP = timedelta(hours=1)


@dataclass(frozen=True)
class Plan:
    authority: KeyPair
    leaf: KeyPair
    bundle: bytes
    reasons: tuple[str, ...]  # Empty if the Secret is right as it is.

    def secret_data(self) -> dict[str, bytes]:
        return {
            "ca-key.pem": self.authority.key_pem,
            "ca-cert.pem": self.bundle,
            "key.pem": self.leaf.key_pem,
            "tls.key": self.leaf.key_pem,
            "cert.pem": self.leaf.certificate_pem,
            "tls.crt": self.leaf.certificate_pem,
        }


def plan(
    data: Mapping[str, bytes],
    hosts: Sequence[str],
    *,
    published: bytes,
    now: datetime,
    served: Certificate | None = None,
) -> Plan:
    """`published` is what the API server trusts now, and `served` what this replica presents.

    They bridge the change if the Secret was lost, or was given another CA.
    """
    reasons = []
    stored, trusted = issue.load_bundle(data.get("ca-cert.pem", b"")), issue.load_bundle(published)
    bridge = []
    if served and not issue.is_trusted(served, stored, now):
        bridge = [each for each in trusted if issue.is_trusted(served, [each], now)]
    authority = KeyPair.load(data.get("ca-cert.pem", b""), data.get("ca-key.pem", b""))
    if authority is None or not _lasts(authority, now):
        reasons.append("the CA expires within a year" if authority else "there was no usable CA")
        authority = issue.new_authority(AUTHORITY_NAME, now=now)

    leaf = KeyPair.load(data.get("cert.pem", b""), data.get("key.pem", b""))
    if leaf is None or _leaf_problem(leaf, authority, hosts, now) or bridge:
        # The overlap is timed from a new certificate's start, so a bridge needs one too.
        reasons.append(_leaf_problem(leaf, authority, hosts, now) or "the Secret was given another CA")
        leaf = issue.new_leaf(authority, hosts, now=now)

    earlier = [each for each in dict.fromkeys([*(stored or trusted), *bridge]) if each != authority.certificate]
    overlapping = now < leaf.certificate.not_valid_before_utc + issue.BACKDATE + OVERLAP
    kept = [each for each in earlier if overlapping and issue.is_valid(each, now)]
    if not reasons and kept != earlier:
        reasons.append("an earlier CA is no longer needed")
    if not reasons and (data.get("tls.crt"), data.get("tls.key")) != (data["cert.pem"], data["key.pem"]):
        reasons.append("tls.crt and tls.key differed from cert.pem and key.pem")
    return Plan(authority, leaf, issue.dump_bundle([authority.certificate, *kept]), tuple(reasons))


def _lasts(authority: KeyPair, now: datetime) -> bool:
    return all(issue.is_valid(authority.certificate, when) for when in (now, now + AUTHORITY_MARGIN))


def _leaf_problem(leaf: KeyPair | None, authority: KeyPair, hosts: Sequence[str], now: datetime) -> str:
    if leaf is None:
        return "there was no usable serving certificate"
    if not issue.covers(leaf.certificate, hosts):
        return f"the serving certificate did not cover {', '.join(hosts)}"
    if not issue.is_trusted(leaf.certificate, [authority.certificate], now):
        return "the CA did not vouch for the serving certificate"
    if not issue.is_valid(leaf.certificate, now + LEAF_MARGIN):
        return "the serving certificate expires within six months"
    return ""
