"""What would happen to each pod in a scene if it were created."""

from dataclasses import dataclass, replace

from koord.admission import profiles
from koord.admission.editing import copy_of, peek
from koord.admission.mutation import FEATURE_GATES, Admission, Facts, Settings, admit
from koord.api.meta import Json
from koord.api.selector import LabelSelector
from koordctl.errors import UserError
from koordctl.explain.scene import Scene, Subject


@dataclass(frozen=True)
class Explanation:
    subject: Subject
    admission: Admission

    def as_json(self) -> Json:
        return {
            "name": self.subject.name,
            "allowed": not self.admission.denial,
            "reasons": self.admission.reasons,
            "warnings": list(self.admission.warnings),
            "object": self.admission.pod,
        }


def explain(subject: Subject, scene: Scene, own_namespace: str) -> Explanation:
    """A profile with a probability is shown as winning its draw, unless it never can."""
    pod = copy_of(subject.pod)
    # The API server fills in the priority before any webhook sees the pod.
    if name := peek(pod, "spec").get("priorityClassName"):
        if name not in scene.priority_classes:
            return Explanation(subject, Admission(pod, denial=f"the pod's PriorityClass {name!r} is not in the files"))
        profiles.set_priority(pod, scene.priority_classes[name])
    elif defaults := [each for each in scene.priority_classes.values() if each.global_default]:
        profiles.set_priority(pod, min(defaults, key=lambda each: each.value))

    labels = scene.namespace_labels(subject.namespace)
    facts = Facts(subject.namespace, labels, list(scene.profiles.values()), scene.priority_classes.get, roll=lambda: 0)
    try:
        admission = admit(pod, facts, Settings(own_namespace, FEATURE_GATES))
    except ValueError as error:
        raise UserError(f"{subject.kind} {subject.name}: {error}") from None

    warnings = [
        f"profile {profile.name} matches nothing: {problem}"
        for profile in scene.profiles.values()
        for problem in profiles.selector_problems(profile.spec)
    ]
    if subject.namespace not in scene.namespaces and any(
        outcome.profile.spec.namespace_selector != LabelSelector() for outcome in admission.outcomes
    ):
        warnings.append(f"Namespace {subject.namespace} is not in the files, so it is taken to have no labels")
    return Explanation(subject, replace(admission, warnings=(*admission.warnings, *warnings)))
