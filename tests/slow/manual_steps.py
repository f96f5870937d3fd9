"""What each command of the README and the tutorial promises, in the order of the page.

The commands themselves come from the pages. A step only knows how its command begins.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    begins: str
    prints: str = ""  # A pattern. Unless `then` is given, it is for the command's own output.
    then: str = ""  # A command that reads back what this one did.
    repeat: bool = False  # It only reads, and a reader who saw something else would ask again.
    instead_of: str = ""  # Without KubeVela, it takes the place of the step that begins so.
    covered_by: str = ""  # It is not run here, but by this.


LENT = r"kubectl get node node1 -o jsonpath='{.status.allocatable.kubernetes\.io/batch-cpu}'"
PROFILES = "kubectl get clustercolocationprofiles -o name"
PODS = "kubectl get pods -A -o custom-columns=:metadata.name,:status.phase,:status.qosClass,:spec.priority"
OUR_IMAGES = "kubectl -n koordinator-system get daemonset,deployment -o wide"
HEALTHY = r"the addon is installed(?s:.*)NotLendingYet(?s:.*) 0 failed"

README = [
    Step("make demo", r"labelled: phase +Running on node"),
    # It would start the suite from within itself.
    Step("make test", covered_by=".ci/run"),
    Step(". .venv/bin/activate", r"clone/\.venv/bin/koordctl", then="command -v koordctl"),
    Step("koordctl doctor", r"the addon is not installed(?s:.*) 0 failed"),
    Step("IMAGE=", r"/koordinator:", then="echo $IMAGE"),
    # There is no registry to push to. The nodes are given the image under that name.
    Step("make image", covered_by="tests/slow/test_installing.py"),
    Step("vela addon enable", r"koordlet .* registry\.example\.com/koordinator:", then=OUR_IMAGES),
    Step("koordctl doctor", HEALTHY, repeat=True),
    Step("kubectl apply -f examples/manifests/protect", r"^[1-9]", then=LENT),
    Step("vela up", "/colocation-profile$", then=PROFILES),
    Step("kubectl apply", r"^labelled +Running +BestEffort +5000\nunlabelled +Running +Burstable +0$", then=PODS),
    Step(
        "koordctl explain pod",
        r"by profile colocation-profile(?s:.*)the pod +memory\S+ +134217728 +134217728",
        repeat=True,
    ),
    Step("koordctl status", r"Lending\n +cores .* 0\.10( +\d+%)?$", repeat=True),
    Step("koordctl addon render image=", instead_of="vela addon enable"),
    Step("koordctl addon render -f", instead_of="vela up"),
]

TUTORIAL = [
    Step("python3 -m venv", "pyvenv.cfg", then="ls .venv"),
    Step(". .venv/bin/activate", r"clone/\.venv/bin/pip", then="command -v pip"),
    Step("pip install", r"clone/\.venv/bin/koordctl", then="command -v koordctl"),
    Step("koordctl sandbox run", r"^node1 +Ready", then="kubectl get nodes"),
    Step("koordctl doctor", HEALTHY),
    Step("kubectl apply", "deployment.apps/web created"),
    Step("kubectl rollout status", r"^web-\S+ +Running +Burstable +9000$", then=PODS),
    Step("kubectl annotate", r"metricReportIntervalSeconds: 5 +\(annotation", then="koordctl explain node"),
    Step("kubectl apply", r"^[1-9]", then=LENT),
    # Under 400m for all services, where web alone requests 500m.
    Step("koordctl explain node", r"- services +[1-3]?\d?\dm", repeat=True),
    Step("koordctl explain pod -f", r"requests\[kubernetes.io/batch-cpu\]: 250 "),
    Step("koordctl addon render", instead_of="vela up"),
    Step("vela up", "/spark-executors$", then=PROFILES),
    Step("kubectl apply", "job.batch/pi-exec created"),
    Step(
        "kubectl -n spark wait",
        r"^pi-driver +Running +Burstable +9000(\npi-exec-\w+ +Running +BestEffort +5000){2}$",
        then=PODS,
    ),
    Step("kubectl -n spark logs", r"Pi is roughly 3\.1[345]", repeat=True),
    Step("koordctl status", r"Lending\n +cores .* 0\.50( +\d+%)?$", repeat=True),
    Step("executor=", r"^pi-exec-\w+$", then="echo $executor"),
    Step("koordctl explain pod", r"the pod +memory\S+ +134217728 +134217728", repeat=True),
    Step("kubectl exec", r"\byes$", then="kubectl exec deployment/web -- ps"),
    Step("koordctl explain node", r"- services +([4-9]\d\d|\d{4})m(?s:.*)its pods hold +500m", repeat=True),
    Step("exit", "^no sandbox$", then="echo ${KOORD_SANDBOX:-no sandbox}"),
]

STEPS = {"README.md": README, "docs/tutorial.md": TUTORIAL}
