"""Pods that should go for what has become of them: age, failure and restarts."""

from collections.abc import Callable, Iterable, Iterator

from controllers.descheduler.config.policies import ConditionTest, FailedArgs, LifeTimeArgs, RestartsArgs, ScopedArgs
from controllers.descheduler.facts.objects import Host
from controllers.descheduler.facts.pods import ContainerState, Resident
from controllers.descheduler.planning.turn import Turn


def sweep(turn: Turn, args: ScopedArgs, reason: Callable[[Resident, Host], str], *, oldest_first: bool = False) -> None:
    """Offers each pod for which there is a reason."""
    found = [(pod, why) for pod, host in turn.pods_in(args) if (why := reason(pod, host))]
    for pod, why in sorted(found, key=lambda each: each[0].order(each[0].created_at * oldest_first)):
        turn.offer(pod, why)


def too_old(turn: Turn, args: LifeTimeArgs) -> None:
    limit = args.max_pod_life_time_seconds

    def reason(pod: Resident, _host: Host) -> str:
        if limit is not None and turn.now - pod.created_at <= limit:
            return ""
        containers = pod.containers.including(args.including_init_containers, args.including_ephemeral_containers)
        is_meant = (
            args.owner_kinds.admits(*(each.kind for each in pod.owners))
            and _allows(args.states, (pod.phase, pod.reason, *_reasons(containers)))
            and _allows(args.exit_codes, _exit_codes(pod.containers.including(args.including_init_containers)))
            and (not args.conditions or any(_has(pod, each, turn.now) for each in args.conditions))
        )
        return (f"it is older than {limit} s" if limit is not None else "its state is one to remove") * is_meant

    sweep(turn, args, reason, oldest_first=True)


def failed(turn: Turn, args: FailedArgs) -> None:
    def reason(pod: Resident, _host: Host) -> str:
        if pod.phase != "Failed" or turn.now - pod.created_at < args.min_pod_lifetime_seconds:
            return ""
        containers = pod.containers.including(args.including_init_containers)
        is_meant = (
            not any(each.kind in args.exclude_owner_kinds for each in pod.owners)
            and _allows(args.reasons, (pod.reason, *_reasons(containers)))
            and _allows(args.exit_codes, _exit_codes(containers))
        )
        return "it has failed" * is_meant

    sweep(turn, args, reason)


def restarting(turn: Turn, args: RestartsArgs) -> None:
    def reason(pod: Resident, _host: Host) -> str:
        containers = pod.containers.including(args.including_init_containers)
        if not pod.is_live or (count := sum(each.restart_count for each in containers)) < args.pod_restart_threshold:
            return ""
        waiting = (each.state.waiting.reason for each in containers if each.state.waiting)
        return f"it has restarted {count} times" * _allows(args.states, (pod.phase, *waiting))

    sweep(turn, args, reason)


def _allows(wanted: tuple[object, ...], found: Iterable[object]) -> bool:
    return not wanted or any(each in wanted for each in found if each != "")


def _reasons(containers: Iterable[ContainerState]) -> Iterator[str]:
    return (its.reason for each in containers for its in (each.state.waiting, each.state.terminated) if its)


def _exit_codes(containers: Iterable[ContainerState]) -> Iterator[int]:
    return (each.state.terminated.exit_code for each in containers if each.state.terminated)


def _has(pod: Resident, test: ConditionTest, now: float) -> bool:
    wanted, least = (test.type, test.status, test.reason), test.min_time_since_last_transition_seconds
    return any(
        all(each in ("", its) for each, its in zip(wanted, found, strict=True))
        and (least is None or (since is not None and now - since.timestamp() >= least))
        for *found, since in pod.conditions
    )
