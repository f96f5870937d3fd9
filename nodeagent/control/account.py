"""What the agent wants for one pod and what the files hold, as `koordctl explain pod` shows it."""

from collections.abc import Iterator
from contextlib import suppress

from koord.api import names
from koord.api.cpuset import format_cpuset
from koord.api.meta import Struct
from nodeagent.cgroups import knobs, rows
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.cgroups.resctrl import format_schemata
from nodeagent.cgroups.writer import Writer
from nodeagent.control import outcomes
from nodeagent.control.controller import Round
from nodeagent.control.plan import Plan
from nodeagent.facts.residents import Resident
from nodeagent.gates import Gate
from nodeagent.strategies import live


class Value(Struct, frozen=True, kw_only=True, omit_defaults=False):
    target: str
    file: str
    wanted: str
    applied: str  # Read just now.
    original: str
    strategy: str
    why: str = ""
    error: str = ""


class Account(Struct, frozen=True, kw_only=True, omit_defaults=False):
    values: tuple[Value, ...] = ()
    remarks: tuple[str, ...] = ()


def account_for(uid: str, done: Round, writer: Writer) -> Account | None:
    plan = done.plan
    if (resident := next((each for each in plan.snapshot.residents if each.uid == uid), None)) is None:
        return None
    values: list[Value] = []
    for wish in plan.wishes:
        is_above = resident.directory.startswith(f"{wish.directory}/")
        if is_above or f"{wish.directory}/".startswith(f"{resident.directory}/"):
            with suppress(OSError, ValueError):
                values += (
                    Value(
                        target=_above(resident, wish) if is_above else resident.part_at(wish.directory),
                        file=file.rpartition("/")[2].replace(rows.MARK, " "),
                        wanted=new,
                        applied=old,
                        original=writer.record.first_value(file, old),
                        strategy=wish.owner,
                        why=_why(wish, resident, plan),
                        error=done.result.failures.get(wish, ""),
                    )
                    for position, (_, file, old, new) in enumerate(
                        knobs.compare(writer.hierarchy, wish, writer.record.first_value)
                    )
                    if position == 0 or wish.period
                )
    values.sort(
        key=lambda each: (
            not each.target.startswith("the ") or each.target == "the pod",
            each.target != "the pod",
            each.target,
            each.file,
        )
    )
    remarks = (*_remarks(resident, plan, writer), *_isolation(resident, done, writer.hierarchy))
    return Account(values=tuple(values), remarks=remarks)


def _above(resident: Resident, wish: Wish) -> str:
    is_parent = resident.directory.rpartition("/")[0] == wish.directory
    return f"the {resident.tier} tier" if is_parent else f"the cgroup {wish.directory}"


def _why(wish: Wish, resident: Resident, plan: Plan) -> str:
    override = plan.snapshot.overrides.get(resident.uid)
    changes = live.wishes(resident, override, plan.snapshot.kernel) if override else ()
    if wish.owner == Gate.BATCH_RESOURCE and any(
        (each.place, each.amount) == (wish.place, wish.amount) for each in changes
    ):
        return "as changed live"
    if wish.owner == Gate.CPUSET and (place := plan.pins.placement.places.get(resident)):
        if wish.knob is Knob.CPU_LIMIT:
            return "its CPUs limit it instead"
        return f"as in the annotation {names.ACK_CPUSET}" if wish.directory in place.apart else place.why
    if wish.owner == Gate.SUPPRESS:
        return plan.suppression.feature.message
    if (
        wish.owner == Gate.BURST
        and wish.knob is Knob.CPU_LIMIT
        and (scaled := plan.bursting.containers.get(wish.directory))
    ):
        return f"raised from {scaled.base}m to {scaled.millicores}m; {scaled.why}"
    if wish.knob is Knob.CPU_LIMIT and wish.amount == plan.suppression.quota_millicores:
        return "no more than the tier's quota"
    return ""


def _remarks(resident: Resident, plan: Plan, writer: Writer) -> Iterator[str]:
    if not writer.acts:
        yield "the agent only observes, so it writes none of this"
    if resident.asks.opts_out:
        yield "it has opted out, so the agent writes nothing to its cgroups"
    if resident.is_being_resized:
        yield "it is being resized, so it does not burst"
    if resident.pinned_by_kubelet:
        yield f"the kubelet has pinned it to CPUs {format_cpuset(resident.pinned_by_kubelet)}"
    if resident in plan.pins.placement.places:
        yield f"the node's CPUs: {plan.pins.placement.feature.message}"
    if group := plan.ranking.groups.get(resident):
        yield f"it is in the core scheduling group {str(group)!r}"
    for name, directory in resident.containers.items():
        if (scaled := plan.bursting.containers.get(directory)) and scaled.millicores == scaled.base:
            yield f"container {name} has its own CPU limit of {scaled.base}m: {scaled.why}"
    yield from (notice.message for notice in plan.notices(resident))


def _isolation(resident: Resident, done: Round, hierarchy: Hierarchy) -> Iterator[str]:
    isolation = done.plan.isolation
    for each in done.live.get(resident, ()):
        yield f"{outcomes.title(each.source)}: {each.phase}" + (f": {each.message}" if each.message else "")
    for name, directory in resident.containers.items():
        if marks := isolation.memory.watermarks.get(directory):
            start, stop = (each // 2**20 for each in marks)
            yield f"above {start}Mi, the cold page cache of container {name} is reclaimed down to {stop}Mi"
    for name, group in isolation.cache.groups.items():
        if resident.directory in group.members:
            state = done.group_failures.get(name) or " ".join(format_schemata(group.schemata).split())
            yield f"it is in the resctrl group {name}: {state}"
    stuck = {file: cause for file, cause in done.result.stuck.items() if f"/{resident.directory}/" in f"/{file}"}
    too_large = {hierarchy.directory_of(file) for file in stuck if knobs.knob_of(file) is Knob.MEMORY_LIMIT}
    for file, cause in stuck.items():
        directory = hierarchy.directory_of(file)
        if not (knobs.knob_of(file) is Knob.SWAP_LIMIT and directory in too_large):  # v1 keeps it above the other.
            yield f"{knobs.name_of(file)} of {resident.part_at(directory)} cannot be put back yet: {cause}"
