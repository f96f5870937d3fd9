import json

import pytest

from tests.builders import BE, QOS, container, pod_in, raw_profile
from tests.cluster.actions import apply, dry_create, events, metric
from tests.support import eventually, get, koordctl, kubectl

WORK = container(requests={"cpu": "250m"}, limits={"cpu": "1", "memory": "64Mi"})
WAITING = {"schedulingGates": [{"name": "test"}]}
TOLERATED = {
    "spec": {
        "tolerations": [{"key": "batch", "operator": "Exists"}],
        "containers": [container("helper", limits={"ephemeral-storage": "0.5Gi"})],
        "hostNetwork": False,
    }
}


def deployment(namespace, name, replicas=2):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [WORK], **WAITING}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    apply(
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name, "namespace": namespace},
            "spec": spec,
        }
    )
    eventually(lambda: len(get("pods", "-n", namespace, f"--selector=app={name}")["items"]) == replicas)


def scoped(namespace, **spec):
    return raw_profile(namespace, namespaceSelector={"matchLabels": {"test": namespace}}, **spec)


def explain_profile(candidate, *flags):
    return koordctl("explain", "profile", "-f", "-", *flags, feed=json.dumps(candidate), check=False)


def test_a_live_pod_shows_what_was_done_and_what_would_differ_now(namespace, profile):
    spec = {"qosClass": "BE", "priorityClassName": "koord-batch", "labelSuffixes": {"app": "-x"}, "patch": TOLERATED}
    profile(**spec)
    apply(pod_in(namespace, WORK, labels={"app": "web"}, **WAITING))

    text = koordctl("explain", "pod", "web", "-n", namespace).stdout

    assert text.startswith(f"Pod {namespace}/web: changed by profile {namespace}\n")
    assert f"  ~ metadata.labels.app: web -> web-x  (profile {namespace})\n" in text
    assert f"  + spec.priority: 5000  (profile {namespace})\n" in text
    assert f"  - spec.containers[app].resources.requests.cpu: 250m  (translation, for profile {namespace})\n" in text
    assert "  the node agent allows container app 1 CPU and 64Mi of memory\n" in text
    assert "Created now, it would be the same\n" in text

    profile(**spec, schedulerName="another")
    (result,) = json.loads(koordctl("explain", "pod", "pod/web", "-n", namespace, "-o", "json").stdout)
    assert (result["allowed"], result["profiles"], result["priorityClass"]) == (True, [namespace], "koord-batch")
    assert [(each["field"], each["new"], each["profile"]) for each in result["changesIfRecreated"]] == [
        ("spec.schedulerName", "another", namespace)
    ]


def test_a_copy_of_an_admitted_pod_comes_out_the_same(namespace, profile):
    profile(qosClass="BE", labelSuffixes={"app": "-x"}, labelKeysMapping={"app": "b", "b": "c"}, patch=TOLERATED)
    apply(pod_in(namespace, WORK, labels={"app": "web"}, **WAITING))
    original = get("pod/web", "-n", namespace)
    metadata = {key: original["metadata"][key] for key in ("namespace", "labels", "annotations")}

    kubectl("create", "-f", "-", body=original | {"metadata": metadata | {"name": "copy"}})

    copy = get("pod/copy", "-n", namespace)
    assert (copy["spec"], {key: copy["metadata"][key] for key in metadata}) == (original["spec"], metadata)


def test_the_namespace_comes_from_the_context_and_a_missing_pod_exits_2(tmp_path):
    config = json.loads(kubectl("config", "view", "--raw", "-o", "json").stdout)
    config["contexts"][0]["context"]["namespace"] = "kube-public"
    (tmp_path / "config").write_text(json.dumps(config))

    done = koordctl("explain", "pod", "absent", "--kubeconfig", tmp_path / "config", check=False)

    assert (done.returncode, done.stderr) == (2, "koordctl: there is no pod absent in namespace kube-public\n")


def test_a_profile_is_tried_on_the_running_workloads(namespace):
    deployment(namespace, "jobs")
    deployment(namespace, "web", 1)
    candidate = scoped(namespace, selector={"matchLabels": {"app": "jobs"}}, qosClass="BE")

    (impact,) = json.loads(explain_profile(candidate, "-o", "json").stdout)
    denied = explain_profile(scoped(namespace, priorityClassName="koord-batch"))

    assert (impact["kind"], impact["name"], impact["pods"], impact["allowed"]) == ("Deployment", "jobs", 2, True)
    assert impact["changes"][0]["field"] == f"metadata.labels[{QOS}]"
    assert (denied.returncode, denied.stdout.count("would be denied")) == (1, 2)
    assert explain_profile(scoped(namespace, probability="half")).stderr.startswith("refused: standard input, line 1")
    assert get("clustercolocationprofiles", f"--field-selector=metadata.name={namespace}")["items"] == []


def test_an_edit_of_a_profile_shows_only_what_it_alters(namespace, profile):
    spec = {"qosClass": "BE", "patch": TOLERATED}
    profile(**spec)
    deployment(namespace, "jobs", 1)

    same = explain_profile(scoped(namespace, **spec))
    narrowed = explain_profile(scoped(namespace, selector={"matchLabels": {"app": "other"}}, **spec))

    assert same.stdout == f"Profile {namespace} would alter no running workload\n"
    assert f"Deployment {namespace}/jobs: 1 pod would change\n  - metadata.labels[{QOS}]: BE" in narrowed.stdout


def test_raising_a_probability_lists_the_pods_that_lost_their_draw(namespace, profile):
    profile(qosClass="BE", probability=1)
    deployment(namespace, "jobs", 3)

    assert "no running workload" in explain_profile(scoped(namespace, qosClass="BE", probability=1)).stdout
    assert "it would draw 99% of these" in explain_profile(scoped(namespace, qosClass="BE", probability=99)).stdout


@pytest.mark.real_nodes
def test_a_profile_under_audit_changes_nothing_and_counts(namespace, profile):
    profile(labels={"a": "b"})
    audit = {"name": f"{namespace}-audit", "annotations": {"config.koordinator.sh/audit": "true"}}
    apply(scoped(namespace, labels=BE) | {"metadata": audit})
    names = iter(range(1000))

    def counted():
        kubectl("create", "-f", "-", body=pod_in(namespace, WORK, name=f"pod-{next(names)}", **WAITING))
        return metric(
            "koord-webhook", "koord_webhook_profile_results_total", profile=audit["name"], effect="WouldChange"
        )

    try:
        first = eventually(counted)
        dry_create(pod_in(namespace))
        assert counted() == first + 1
        assert eventually(lambda: events(audit["name"], "WouldChangePods"))
    finally:
        kubectl("delete", "clustercolocationprofile", audit["name"])
    assert {json.dumps(pod["metadata"]["labels"]) for pod in get("pods", "-n", namespace)["items"]} == {'{"a": "b"}'}
