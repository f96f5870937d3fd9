"""Sets up user work queues on the devices that nobody has configured, and takes it all back."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from koord.api.meta import Struct
from koord.kube.events import Notice
from nodeagent import state_files
from nodeagent.dsa import layout
from nodeagent.dsa.bus import Bus, Device, Queue, Settings
from nodeagent.kernel_files import cause_of

log = logging.getLogger(__name__)

FILE_NAME = "dsa.json"
FORMAT_VERSION = 1
RETRY_SECONDS = 300.0  # Each attempt resets the device.
_READ_ONLY = "the agent may write /sys/bus/dsa only while agent.dsaQueues is above 0"


class Claim(Struct, frozen=True, kw_only=True):
    count: int
    first: Settings
    written: Settings  # Perhaps not all of it yet.


class _Record(state_files.Versioned, frozen=True, kw_only=True):
    devices: dict[str, Claim] = {}


@dataclass
class Outcome:
    devices: list[Device] = field(default_factory=list)  # As they are afterwards.
    ours: dict[str, tuple[Queue, ...]] = field(default_factory=dict)  # By device.
    problems: dict[str, str] = field(default_factory=dict)  # By device.
    notices: list[Notice] = field(default_factory=list)

    def taken(self) -> list[str]:
        """The devices that someone else has configured."""
        return [each.name for each in self.devices if each.name not in self.ours and not layout.is_blank(each)]


class Queues:
    def __init__(self, bus: Bus, state_dir: Path) -> None:
        self.bus, self._path = bus, state_dir / FILE_NAME
        self.claims: dict[str, Claim] = {}  # By device.
        self._refusals: dict[str, tuple[float, str]] = {}  # When each device refused its set-up, and why.
        self._unreadable = False
        try:
            self.claims = state_files.read(self._path, _Record, FORMAT_VERSION).devices
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log.warning("cannot read which DSA devices are ours", extra={"path": self._path, "error": error})
            self._unreadable = True

    def apply(self, count: int | None, *, is_held: bool, now: float) -> Outcome:
        """Gives each device `count` queues. None only looks. `is_held`: some pod has been given a queue.

        Raises OSError if the devices cannot be listed. One that fails stops no other.
        """
        outcome, names = Outcome(), self.bus.names()
        if count is not None:
            self._save({name: claim for name, claim in self.claims.items() if name in names})
        for name in names:
            try:
                device = self.bus.device(name)
                try:
                    if count is not None and (problem := self._settle(device, count, is_held, now, outcome.notices)):
                        outcome.problems[name] = problem
                except OSError as error:
                    outcome.problems[name] = cause_of(error)
                if count or name in self.claims or outcome.notices:
                    device = self.bus.device(name)
            except (OSError, ValueError) as error:
                outcome.problems[name] = f"it cannot be read: {cause_of(error)}"
                continue
            outcome.devices.append(device)
            if claim := self.claims.get(name):
                outcome.ours[name] = layout.chosen(device, claim.count)
        return outcome

    def _settle(self, device: Device, count: int, is_held: bool, now: float, notices: list[Notice]) -> str:
        name, claim = device.name, self.claims.get(device.name)
        if claim and (strange := layout.strange_files(device, claim.first, claim.written)):
            if any(layout.bears_our_name(device, each) for each in device.queues):
                return f"someone else has changed {strange[0]}, so it is left as it is"
            self._forget(name)
            return ""
        if claim and claim.count != count:
            if _is_in_use(device, is_held):
                return "its queues stay as they are until no pod on this node has one"
            if not self.bus.is_writable:
                if layout.is_blank(device):  # Someone has done it for us.
                    self._forget(name)
                    return ""
                return f"its queues cannot be removed: {_READ_ONLY}"
            self._put_back(name, claim)
            notices.append(Notice("DSAQueuesRemoved", f"{name} is as it was before the agent set it up", warning=False))
            device, claim = self.bus.device(name), None
        if not count or not (claim or layout.is_blank(device)):
            return ""
        queues = layout.chosen(device, count)
        if not (queues and all(layout.is_usable(device, each) for each in queues)):
            if problem := self._obstacle(device, now) or self._set_up(device, count, is_held, now):
                return problem
            message = f"{name} has the user work queues {', '.join(each.name for each in queues)}"
            notices.append(Notice("DSAQueuesConfigured", message, warning=False))
        return f"it has only {len(queues)} work queues" if len(queues) < count else ""

    def _obstacle(self, device: Device, now: float) -> str:
        if not self.bus.has_drivers:
            return "setting up queues needs Linux 5.15 or later"
        at, cause = self._refusals.get(device.name, (-RETRY_SECONDS, ""))
        if cause and now < at + RETRY_SECONDS:
            return cause
        return layout.obstacle(device) or ("" if self.bus.is_writable else "the agent may not write /sys/bus/dsa")

    def _set_up(self, device: Device, count: int, is_held: bool, now: float) -> str:
        """From wherever an earlier run got to. After a refusal the device is left blank, unless it is in use."""
        name = device.name
        claim = self.claims.get(name) or Claim(count=count, first=device.settings, written=layout.wanted(device, count))
        self._save(self.claims | {name: claim})
        try:
            if device.is_bound and device.state != "enabled":  # The driver has reset it after an error.
                if _is_in_use(device, is_held):
                    return "it has been reset, and is set up again once its queues are closed"
                device = self._unbind(device)
            for file, value in claim.written.items():
                if device.settings.get(file) != value:
                    self.bus.set(name, file, value)
            if device.state != "enabled":
                self.bus.bind(name)
            for queue in layout.chosen(device, count):
                if not queue.is_enabled:
                    self.bus.bind(name, queue.name)
        except OSError as error:
            self._refusals[name] = now, cause_of(error)
            found = self.bus.device(name)
            if not (_is_in_use(found, is_held) or layout.strange_files(found, claim.first, claim.written)):
                self._put_back(name, claim)
            return cause_of(error)
        return ""

    def _put_back(self, name: str, claim: Claim) -> None:
        left = self._unbind(self.bus.device(name)).settings
        for file in reversed(claim.written):
            if file in left and left[file] != claim.first[file]:
                self.bus.set(name, file, claim.first[file])
        self._forget(name)

    def _unbind(self, device: Device) -> Device:
        for queue in device.queues:
            if queue.is_bound:
                self.bus.unbind(device.name, queue.name)
        if device.is_bound:
            self.bus.unbind(device.name)
        return self.bus.device(device.name)

    def _forget(self, name: str) -> None:
        self._save({each: claim for each, claim in self.claims.items() if each != name})

    def _save(self, claims: dict[str, Claim]) -> None:
        if claims == self.claims:
            return
        if self._unreadable:  # Set it aside for a person, or a later version, to read.
            self._path.replace(self._path.with_suffix(".unreadable"))
            self._unreadable = False
        state_files.replace(self._path, _Record(version=FORMAT_VERSION, devices=claims) if claims else None)
        self.claims = claims


def _is_in_use(device: Device, is_held: bool) -> bool:
    """The kubelet does not say which pod has which queue, and a pod may open its own at any time."""
    return any(each.clients or (is_held and each.is_enabled) for each in device.queues)
