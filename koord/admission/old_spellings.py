"""The names that ACK used before it took Koordinator's. Where a pod has both, the current one wins."""

from koord.admission.editing import updated, with_resources
from koord.admission.translation import renamed
from koord.api import names
from koord.api.classes import QoS
from koord.api.meta import Json
from koord.api.names import ResourceNames
from koord.api.pod import Pod

DOMAIN = "alibabacloud.com/"
QOS_ANNOTATION = DOMAIN + "qosClass"
RECLAIMED = ResourceNames(DOMAIN + "reclaimed-cpu", DOMAIN + "reclaimed-memory")

_QOS_VALUES = frozenset(qos.value for qos in QoS)


def modernized(pod: Json, typed: Pod) -> Json:
    """The annotation stays for whatever else reads it. The resources go, as no node offers them."""
    qos = typed.metadata.annotations.get(QOS_ANNOTATION)
    if qos in _QOS_VALUES and names.QOS_CLASS not in typed.metadata.labels:
        pod = updated(pod, "metadata", "labels", values={names.QOS_CLASS: qos})
    if typed.spec.resource_names().isdisjoint(RECLAIMED):
        return pod
    return with_resources(pod, lambda each: renamed(each, RECLAIMED, names.BATCH, lambda same: same, overwrite=False))
