"""The webhook's metrics."""

from contextlib import suppress

from prometheus_client import Counter, Histogram

from koord.admission.mutation import Effect

REVIEWS = Counter("koord_webhook_reviews", "Admission requests.", ["path", "result"])
SECONDS = Histogram(
    "koord_webhook_review_seconds",
    "Time spent on an admission request.",
    ["path"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)
PROFILE_RESULTS = Counter("koord_webhook_profile_results", "Pods that a profile matched.", ["profile", "effect"])
WARNINGS = Counter("koord_webhook_pod_warnings", "Warnings given for new pods.", ["reason"])


def forget_profile(name: str) -> None:
    for effect in Effect:
        with suppress(KeyError):
            PROFILE_RESULTS.remove(name, effect)
