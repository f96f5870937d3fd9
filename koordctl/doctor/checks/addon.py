"""Whether the addon is whole, acting, and set for this cluster."""

import re
from collections.abc import Iterator

from controllers.version.reconciler import minor
from koord import __version__
from koord.admission.catalog import Catalog
from koord.api import lifecycle
from koord.api.cgroups import Cgroups
from koord.api.classes import Priority
from koord.api.device import Device
from koord.api.lifecycle import Lifecycle, Phase
from koord.api.meta import Object
from koord.api.migration import PodMigrationJob
from koord.api.names import APPLICATION_NAMESPACE
from koord.api.nodemetric import NodeMetric
from koord.api.nodeslo import NodeSLO
from koord.api.profile import ClusterColocationProfile
from koord.api.recommendation import AckRecommendation, Recommendation, RecommendationCheckpoint, RecommendationProfile
from koord.api.reservation import Reservation
from koord.api.topology import NodeResourceTopology
from koordctl.doctor.facts import VELA_GROUP, Facts, otherwise
from koordctl.doctor.findings import Finding, failure, note, warning
from koordctl.installed import AGENT, SCHEDULER, WEBHOOK

_KINDS = (
    *(ClusterColocationProfile, NodeMetric, NodeSLO, Reservation, PodMigrationJob, Device, NodeResourceTopology),
    *(Cgroups, AckRecommendation, Recommendation, RecommendationCheckpoint, RecommendationProfile),
)
DEFINITIONS = sorted(f"{each.KIND.plural}.{each.KIND.api_version.partition('/')[0]}" for each in _KINDS)
REINSTALL = "Enable or apply the addon again, with the same parameters"


def phase(facts: Facts) -> Iterator[Finding]:
    marker, where = facts.marker(), f"--namespace={facts.namespace}"
    if marker is None:
        cause = f"there is no ConfigMap {lifecycle.NAME}, without which the manager does nothing"
        yield failure("AddonIncomplete", cause, f"{REINSTALL}. vela writes it once the manager is ready")
        return
    if marker.metadata.deletion_timestamp:
        fix = "If that hangs, do the manager's work for it"
        yield failure("AddonRemoving", "the addon is being removed", fix, ("koordctl", "cleanup", where))
    elif (found := Lifecycle.of(marker).phase) is Phase.PAUSED:
        cause = "`koordctl cleanup` has paused the addon: no node lends or protects, and new batch pods stay Pending"
        yield failure("AddonPaused", cause, "Resume it", ("koordctl", "cleanup", "--resume", where))
    elif found is Phase.REMOVING:
        cause = "the manager is switched off, so no node lends or is measured"
        yield warning("ManagerOff", cause, *facts.setting("manager.enabled=true"))
    if (installed := marker.data.get("version", __version__)) != __version__:
        cause = f"the addon is {installed}, and these checks are those of {__version__}"
        yield note("OtherVersion", cause, "Use the koordctl of the addon's version")
    if facts.flags(AGENT).get("--observe-only") == "true":
        cause = "the agents only observe: batch pods have no limits, and no service is protected"
        yield warning("ObserveOnly", cause, *facts.setting("agent.observeOnly=false"))


def objects(facts: Facts) -> Iterator[Finding]:
    for name in (each for each in Priority if each not in facts.priority_classes()):
        cause = "it is missing, so pods that name it are refused"
        yield failure("PriorityClassMissing", cause, REINSTALL).about("priorityclass", name)
    for definition in (each for each in DEFINITIONS if each not in facts.definitions()):
        cause = "it is missing, so the components that watch its kind cannot work"
        yield failure("CRDMissing", cause, REINSTALL).about("crd", definition)


def skew(facts: Facts) -> Iterator[Finding]:
    """Kubernetes allows a scheduler to be one minor version behind the API server, and none ahead."""
    marker, actual = facts.marker(), minor(facts.version)
    given = marker.data.get("kubernetesVersion", "") if marker else ""
    scheduler = facts.workloads().get(SCHEDULER)
    running = scheduler.tag if scheduler and minor(scheduler.tag) else given
    parameters = [f"kubernetesVersion={facts.version}"]
    if scheduler and minor(scheduler.tag) and scheduler.image != f"registry.k8s.io/kube-scheduler:{given}":
        official = re.split("[-+]", facts.version)[0]
        parameters.append(f"scheduler.image={scheduler.image.removesuffix(scheduler.tag)}{official}")
    if actual is None or (theirs := minor(running)) is None:
        return
    if facts.has(SCHEDULER) and actual - theirs not in (0, 1):
        cause = f"{SCHEDULER} is {running}, which Kubernetes does not support beside an API server of {facts.version}"
        yield failure("SchedulerSkew", cause, *facts.setting(*parameters))
    elif other := next((each for each in (given, running) if minor(each) not in (None, actual)), ""):
        cause = f"the cluster is {facts.version}, but the scheduler or the guards are set for {other}"
        yield warning("VersionSkew", cause, *facts.setting(*parameters))


def applications(facts: Facts) -> Iterator[Finding]:
    if VELA_GROUP in facts.groups() and not any(each.name.startswith("vorigin.") for each in facts.our_hooks()):
        cause = "an Application in any namespace may create a profile, and so patch every new pod in the cluster"
        profiles = (each.profile for each in otherwise(facts.catalog, Catalog([])).rules)
        guarded: list[Object] = [*profiles, *otherwise(facts.reservations, ()), *otherwise(facts.migrations, ())]
        owners = {"vela-system", *filter(None, (each.metadata.labels.get(APPLICATION_NAMESPACE) for each in guarded))}
        needs = [] if facts.has(WEBHOOK) else ["webhook.enabled=true"]
        fix, command = facts.setting(*needs, f"applicationNamespaces={{{','.join(sorted(owners))}}}")
        yield warning("ProfilesOpen", cause, f"Name the namespaces that you trust. {fix}", command)
