"""CPUs, NUMA zones and devices. They are one module, as the zone that one of them is in decides for the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import msgspec
from msgspec import structs

from koord.api import names
from koord.api.shape import Quantities, show
from koord.config.device_asks import DeviceArgs, DeviceAsk
from koord.config.pinning import Apart, Bind, Numa, Pinning
from koord.config.scheduling import NumaArgs
from koord.config.scoring import Scoring
from scheduler.cpus.fitting import Devices, Fit, Fitting
from scheduler.cpus.layout import around
from scheduler.cpus.rules import Rules
from scheduler.devices import shares
from scheduler.devices.choice import Choice, choose
from scheduler.devices.shares import Shares
from scheduler.devices.stock import Stock
from scheduler.ledger.allotments import Allotment, Wants
from scheduler.ledger.book import total
from scheduler.ledger.ledger import Ledger
from scheduler.ledger.machines import Machine
from scheduler.ledger.occupancy import Occupancy, remainder
from scheduler.ledger.tenants import Tenant
from scheduler.modules.base import Objection, Trial

_WEIGHTS = dict.fromkeys(names.NATIVE, 1)
_NO_MACHINE = Machine("", problem="its agent has not reported a NodeResourceTopology")
_NOTHING, _PLAIN = Allotment(), Pinning()


class Terms(NamedTuple):
    wants: Wants
    requests: tuple[tuple[str, int], ...]
    millicores: int


@dataclass(eq=False)
class Hardware:
    args: NumaArgs
    device_args: DeviceArgs

    def terms(self, pod: Tenant, ledger: Ledger) -> Terms:
        wants = hold.wants if (hold := ledger.reservations.get(pod.stands_for)) else pod.wants
        return Terms(wants or Wants(), pod.needs.requests, pod.needs.millicores)

    def judge(self, terms: Terms, trial: Trial) -> Objection | None:
        wants, room, machine = terms.wants, trial.room, trial.book.machine or _NO_MACHINE
        if wants.problem:
            return Objection("the pod's request for CPUs or devices is invalid", wants.problem)
        is_plain = wants.pinning == _PLAIN and wants.devices is None
        if is_plain and not (room.policies.bind or room.policies.numa) and machine.numa is Numa.NONE:
            return _overdrawn(terms, 0, trial) if room.is_amplified else None
        if isinstance(rules := Rules.of(wants, terms.millicores, room.policies, machine, self.args), Objection):
            return rules
        if room.is_amplified and (why := _overdrawn(terms, terms.millicores if rules.manner else 0, trial)):
            return why
        objection = None
        for fitting, devices in self._attempts(terms, rules, trial):
            found = fitting.fit(rules.numa) if fitting else _devices_only(devices)
            if isinstance(found, Fit):
                # A pod that asks for nothing would otherwise be drawn to the nodes that have a policy.
                trial.score += 0 if is_plain else self._score(terms, rules, trial, fitting, found)
                trial.allot = partial(_annotations, rules, fitting, found)
                return None
            objection = found
        return objection

    def _attempts(self, terms: Terms, rules: Rules, trial: Trial) -> Iterator[tuple[Fitting | None, Devices]]:
        """An owner first tries what its Reservation holds, and nothing else."""
        standing = trial.reservation
        held = (standing and remainder(standing)) or _NOTHING
        devices = self._devices(terms.wants.devices, trial)
        fitting = self._fitting(terms, rules, trial, devices, held)
        if not (standing and (whole := standing.hold.allotment)):
            yield fitting, devices
            return
        own = self._devices(terms.wants.devices, trial, held.devices) if whole.devices else devices
        cpus, zones = held.own_cpus or -1, tuple(zone for zone, _ in held.pinned.zones)
        yield fitting and replace(fitting, devices=own, only_cpus=cpus, only_zones=zones), own
        bound = () if standing.hold.restricted is None else standing.hold.restricted or standing.hold.allocatable
        devices = own if any("gpu" in name or name in (names.RDMA, names.FPGA) for name in bound) else devices
        yield fitting and replace(fitting, devices=devices, only_cpus=cpus if "cpu" in bound else -1), devices

    def _fitting(self, terms: Terms, rules: Rules, trial: Trial, devices: Devices, held: Allotment) -> Fitting | None:
        if (machine := trial.book.machine) is None or (layout := machine.layout) is None:
            return None
        taken = Occupancy.of(trial.book, _own(trial))
        policies, scoring, manner = trial.room.policies, self.args.numa_scoring_strategy, rules.manner
        if policies.packs not in (None, scoring.packs):
            scoring = structs.replace(scoring, type="MostAllocated" if policies.packs else "LeastAllocated")
        withheld, requests = machine.withheld | policies.withheld, dict(terms.requests)
        if manner:
            groups = {Apart.CORE: layout.cores, Apart.ZONE: layout.zones.values()}.get(rules.asked.apart, ())
            avoided, busy = around(groups, taken.apart[rules.asked.apart]), withheld | taken.exclusive | taken.shared
            manner = manner._replace(packs=scoring.packs, busy=busy, avoided=avoided, preferred=held.own_cpus)
        score = partial(_rate, scoring)
        return Fitting(layout, machine.zones, withheld, taken, requests, rules.asked, manner, devices, score)

    def _devices(self, ask: DeviceAsk | None, trial: Trial, only: Shares | None = None) -> Devices:
        if ask is None:
            return _no_devices
        book, room, own = trial.book, trial.room, _own(trial)
        if (stock := book.memo.get(key := (Stock, own))) is None:
            labels, taken = dict(room.policies.for_devices), Occupancy.of(book, own)
            stock = book.memo[key] = Stock.of(book.inventory, taken.devices, advertised=_served(trial), labels=labels)
        return cache(partial(choose, ask, stock if only is None else stock.within(only), self.device_args))

    def _score(self, terms: Terms, rules: Rules, trial: Trial, fitting: Fitting | None, fit: Fit) -> int:
        by_devices, scoring = fit.devices.score if fit.devices else 0, self.args.scoring_strategy
        if terms.wants.pinning == _PLAIN:
            return by_devices
        if fitting and fit.zones:
            return by_devices + fitting.rate(fit.zones, partial(_rate, scoring))
        used = trial.book.sums().used
        wanted = {name: used.get(name, 0) + amount for name, amount in terms.requests}
        return by_devices + _rate(scoring, {**used, **wanted}, trial.room.allocatable)


def _own(trial: Trial) -> str:
    return trial.reservation.hold.uid if trial.reservation else ""


def _served(trial: Trial) -> Quantities:
    """A device plugin that is down advertises nothing, but its pods keep their cards."""
    theirs = (each for each in trial.book.pods.values() if not (each.allotment and each.allotment.devices))
    found = trial.room.advertised, trial.room.cards, total(theirs)
    return {name: max(each.get(name, 0) for each in found) for name in names.VENDOR_GPUS}


def _rate(scoring: Scoring, used: Quantities, size: Quantities) -> int:
    return scoring.score(used, size, _WEIGHTS)


def _no_devices(_zones: frozenset[int] | None) -> Choice | Objection | None:
    return None


def _devices_only(devices: Devices) -> Fit | Objection:
    return found if isinstance(found := devices(None), Objection) else Fit((), found)


def _overdrawn(terms: Terms, pinned_millicores: int, trial: Trial) -> Objection | None:
    """A node that overstates its CPU cannot overstate a pinned one, which so costs that much more."""
    used, reserved, _ = trial.book.sums()
    pinned = 1000 * Occupancy.of(trial.book, _own(trial)).exclusive.bit_count()
    stated, real = trial.room.allocatable["cpu"], trial.room.size.millicores
    kept = reserved.get("cpu", 0) - (trial.reservation.remaining.get("cpu", 0) if trial.reservation else 0)
    surcharge = (pinned + pinned_millicores) * (stated - real) // real
    if (
        not (surcharge and terms.millicores)
        or (held := used.get("cpu", 0) + kept + terms.millicores + surcharge) <= stated
    ):
        return None
    detail = (
        f"with pinned CPUs counted at its amplification, it would hold {show('cpu', held)} of {show('cpu', stated)}"
    )
    return Objection("Insufficient amplified cpu", detail)


def _annotations(rules: Rules, fitting: Fitting | None, fit: Fit) -> dict[str, str]:
    written = shares.annotations_of(fit.devices.shares) if fit.devices and fit.devices.shares else {}
    if fitting is None or not (rules.manner or rules.asked.shared or fit.zones):
        return written
    pinned = fitting.pinned(fit.zones)
    if rules.manner:
        written[names.RESOURCE_SPEC] = _spec(rules.asked, rules.manner.bind)
        pinned = pinned._replace(containers=tuple((each, pinned.cpus) for each in rules.asked.listed))
    return written | pinned.annotations(fitting.layout.zone_of)


def _spec(asked: Pinning, used: Bind) -> str:
    """It only fills in a missing policy. One that a node forces must not bind the pod's Reservation on the next."""
    key = "requiredCPUBindPolicy" if asked.is_required else "preferredCPUBindPolicy"
    apart = {} if asked.apart is Apart.NONE else {"preferredCPUExclusivePolicy": asked.apart}
    return msgspec.json.encode({key: used if asked.bind is Bind.DEFAULT else asked.bind} | apart).decode()
