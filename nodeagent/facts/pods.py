"""A pod with the few more fields that only its own node's agent reads."""

from fractions import Fraction

from koord.api.meta import Struct
from koord.api.pod import Container, ContainerStatus, Pod, PodSpec, PodStatus, Resources


class _Mount(Struct, frozen=True, kw_only=True):
    name: str = ""
    mount_path: str = ""


class _Container(Container, frozen=True, kw_only=True):
    volume_mounts: tuple[_Mount, ...] = ()


class _Spec(PodSpec, frozen=True, kw_only=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    termination_grace_period_seconds: int = 30


class _ContainerStatus(ContainerStatus, frozen=True, kw_only=True):
    resources: Resources | None = None


class _Condition(Struct, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""


class _Status(PodStatus, frozen=True, kw_only=True):
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    conditions: tuple[_Condition, ...] = ()
    resize: str = ""  # Until 1.32. Conditions replaced it.


class LocalPod(Pod, frozen=True, kw_only=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def unmet_cpu_request(self) -> Fraction:
        """By how much the spec's request is above what the kubelet has granted. Anyone may ask for a resize."""
        statuses = (*self.status.init_container_statuses, *self.status.container_statuses)
        granted = {each.name: each.resources.request("cpu") for each in statuses if each.resources is not None}

        def held(each: Container) -> Fraction:
            return min(asked := each.resources.request("cpu"), granted.get(each.name, asked))

        zero = Fraction(0)
        return self.spec.peak(lambda each: each.resources.request("cpu"), zero) - self.spec.peak(held, zero)

    @property
    def awaits_resize(self) -> bool:
        """Whether a container runs with another CPU limit than its spec's."""
        wanted = {each.name: each.resources.limit("cpu") for each in self.spec.all_containers}
        return any(
            each.resources is not None and 0 < each.resources.limit("cpu") != wanted.get(each.name)
            for each in (*self.status.init_container_statuses, *self.status.container_statuses)
        )

    @property
    def defers_resize(self) -> bool:
        """Then the spec's limits are only a request, which the kubelet may never grant."""
        waits = any((each.type, each.status) == ("PodResizePending", "True") for each in self.status.conditions)
        return waits or self.status.resize in ("Deferred", "Infeasible")

    @property
    def is_being_resized(self) -> bool:
        """Whether the kubelet is about to write another CPU limit. It is not while it defers the change."""
        return not self.defers_resize and self.awaits_resize
