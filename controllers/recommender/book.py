"""The histories of all subjects, and which pod's samples go into which."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from controllers.recommender.checkpoint import MAX_CONTAINERS
from controllers.recommender.facts import Member
from controllers.recommender.history import History
from controllers.recommender.policy import Advisor
from koord.api.amounts import Amounts
from koord.api.selector import Requirement, meets

# A sample stands for the time since its pod's last one, within these.
_FIRST_SECONDS, _LONGEST_SECONDS = 15.0, 300.0
MAX_AGE_SECONDS = 600.0


@dataclass(slots=True)
class Subject:
    checkpoint: str  # Its key: the namespace, and the owner's UID.
    histories: dict[str, History] = field(default_factory=dict)  # By container.
    selector: str = ""  # What the histories were gathered with.
    imported: str = ""  # The source whose past it has.
    import_problem: str = ""
    saved_at: float | None = None  # None if no checkpoint is stored.
    unsaved: bool = False
    urgent: bool = False  # It has news that no later sample would bring again.
    damage: tuple[str, str] | None = None  # A checkpoint that is yet to be set aside, and what is wrong with it.
    shelved_at: float = 0.0

    @property
    def seen_seconds(self) -> float:
        return max((each.seen_seconds for each in list(self.histories.values())), default=0.0)


class Book:
    """Hold `lock` to read or change a subject's histories."""

    def __init__(self, advisor: Advisor, on_news: Callable[[str], None]) -> None:
        """`on_news` gets the key of a subject that should not wait for its turn."""
        self.advisor, self._on_news = advisor, on_news
        self.lock = threading.Lock()
        self.subjects: dict[str, Subject] = {}
        # Those that nothing asks for at present, by their checkpoint's key.
        self.shelf: dict[str, Subject] = {}
        self._selectors: dict[str, dict[str, tuple[Requirement, ...]]] = {}  # By namespace, and by subject.
        self._sampled_at: dict[str, float] = {}

    def follow(self, key: str, checkpoint: str, selector: tuple[Requirement, ...] | None) -> tuple[Subject, bool]:
        """The subject, and whether it was not being followed. Call `shelve` first if another owner has the key."""
        described = "" if selector is None else ",".join(sorted(each.describe() for each in selector)) or "*"
        with self.lock:
            known = self.subjects.get(key)
            subject = known or self.shelf.pop(checkpoint, None) or Subject(checkpoint)
            is_new = known is None or subject.selector != described
            if subject.selector != described:
                subject.histories, subject.selector, subject.imported, subject.urgent = {}, described, "", True
            self.subjects[key] = subject
            if selector is not None:
                self._selectors.setdefault(key.partition("/")[0], {})[key] = selector
        return subject, is_new

    def shelve(self, key: str, *, now: float) -> None:
        with self.lock:
            if (subject := self.subjects.pop(key, None)) is not None:
                subject.shelved_at, subject.import_problem, self.shelf[subject.checkpoint] = now, "", subject
            namespace = key.partition("/")[0]
            if self._selectors.get(namespace, {}).pop(key, None) is not None and not self._selectors[namespace]:
                del self._selectors[namespace]

    def wants(self, pod: Member) -> bool:
        with self.lock:
            return any(self._subjects_of(pod))

    def add(self, pod: Member, uses: Iterable[tuple[str, Amounts]], *, at: float, now: float) -> str:
        """A measurement of its containers, taken at `at` by its source's clock. Returns what became of it."""
        with self.lock:
            if not (subjects := list(self._subjects_of(pod))):
                return "unwanted"
            if abs(now - at) > MAX_AGE_SECONDS:
                return "stale"
            if at <= (before := self._sampled_at.get(pod.key, at - _FIRST_SECONDS)):
                return "repeated"
            self._sampled_at[pod.key], seconds = at, min(at - before, _LONGEST_SECONDS)
            for name, use in uses:
                for key, subject in subjects:
                    if history := self._history(subject, pod, name):
                        is_first, subject.unsaved = not history.seen_seconds, True
                        history.add(use.millicores, use.bytes, at=min(at, now), seconds=seconds)
                        if is_first:
                            self._on_news(key)
        return "used"

    def add_kills(self, pod: Member, *, now: float) -> None:
        """It is safe to give the same ones again."""
        with self.lock:
            for key, subject in self._subjects_of(pod) if pod.kills else ():
                for kill in pod.kills:
                    history = self._history(subject, pod, kill.container)
                    if history and history.add_kill(kill.limit_bytes, at=max(0.0, min(kill.at, now))):
                        subject.unsaved = subject.urgent = True
                        self._on_news(key)

    def forget(self, pod: Member) -> None:
        with self.lock:
            self._sampled_at.pop(pod.key, None)

    def adopt(self, subject: Subject, imported: dict[str, History], source: str) -> None:
        """Both saw the same recent samples, so the longer history of each container stands in for the other."""
        with self.lock:
            for name, history in imported.items():
                own = subject.histories.get(name)
                if own is not None and own.seen_seconds >= history.seen_seconds:
                    own.add_memory_of(history)
                elif own is not None or len(subject.histories) < MAX_CONTAINERS:
                    subject.histories[name] = history
                    history.add_memory_of(own or history)
            subject.imported, subject.import_problem = source, ""
            subject.unsaved = subject.urgent = True

    def _subjects_of(self, pod: Member) -> Iterator[tuple[str, Subject]]:
        if subject := self.subjects.get(pod.workload):
            yield pod.workload, subject
        if self._selectors and (selectors := self._selectors.get(pod.namespace)):
            labels = dict(pod.labels)
            yield from ((key, self.subjects[key]) for key, tests in selectors.items() if meets(labels, tests))

    def _history(self, subject: Subject, pod: Member, container: str) -> History | None:
        if container not in pod.containers:
            return None
        if container not in subject.histories and len(subject.histories) < MAX_CONTAINERS:
            subject.histories[container] = self.advisor.new_history()
        return subject.histories.get(container)
