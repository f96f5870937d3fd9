"""Which handler serves which path. The addon registers each with the API server only while its gate is on."""

import argparse
from collections.abc import Callable

from koord.admission import mutation
from koord.api.meta import Json
from webhook import review
from webhook.cluster import Cluster
from webhook.handlers.amplification import mutate_node_status
from webhook.handlers.applications import Applications
from webhook.handlers.pods import Pods
from webhook.handlers.profiles import Profiles
from webhook.handlers.settings import ConfigMaps
from webhook.marks import Marks

Handler = Callable[[review.Request], Json]

POD_VALIDATION_GATE = "PodValidatingWebhook"
FEATURE_GATES = mutation.FEATURE_GATES | {
    POD_VALIDATION_GATE: True,
    "ConfigMapValidatingWebhook": True,
    "NodeValidatingWebhook": False,
    "NodeMutatingWebhook": False,
    "ReservationMutatingWebhook": False,
}


def routes(cluster: Cluster, marks: Marks, options: argparse.Namespace) -> dict[str, Handler]:
    """Behind a gate that is off, a path allows all: its registration may outlast a rollout."""
    gates = options.feature_gates
    pods = Pods(cluster, mutation.Settings(options.namespace, gates, options.route_pods), marks)
    settings = ConfigMaps(
        cluster,
        options.config_namespace or options.namespace,
        options.slo_config_name,
        options.node_strategy_name_need_check,
    )
    applications = Applications(options.application_namespaces)
    gated: list[tuple[str, str, Handler]] = [
        ("/validate-pod", POD_VALIDATION_GATE, pods.validate),
        ("/mutate-reservation", "ReservationMutatingWebhook", pods.mutate_reservation),
        ("/validate-configmap", "ConfigMapValidatingWebhook", settings.validate),
        ("/validate-node", "NodeValidatingWebhook", settings.validate_node),
        ("/mutate-node-status", "NodeMutatingWebhook", mutate_node_status),
    ]
    return {
        "/mutate-pod": pods.mutate,
        "/validate-profile": Profiles(cluster).validate,
        "/validate-origin": applications.validate_object,
        "/validate-application": applications.validate_application,
        **{path: handler if gates[gate] else lambda _request: review.allow() for path, gate, handler in gated},
    }
