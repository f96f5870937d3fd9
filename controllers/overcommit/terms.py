"""The two formulas, each for one resource, in millicores or bytes."""

from msgspec import Struct

from koord.api.quantity import INT64_MAX


def percent_of(value: int, percent: int) -> int:
    """In double precision and truncated, so that figures equal Koordinator's to the byte."""
    return int(value * (percent / 100))


def _figures(terms: object, *wanted: str) -> dict[str, int]:
    return {name: value for name in wanted if (value := getattr(terms, name)) is not None}


class BatchTerms(Struct, frozen=True, kw_only=True, gc=False):
    capacity: int
    margin: int
    measured_system: int  # With the host applications that are protected.
    reserved: int
    protected: int
    # Two parts of `protected` that the next report will put right.
    unmeasured: int
    gone: int
    cap: int | None

    @property
    def system(self) -> int:
        return max(self.measured_system, self.reserved)

    @property
    def spare(self) -> int:
        spare = max(0, self.capacity - self.margin - self.system - self.protected)
        return min(spare, INT64_MAX if self.cap is None else self.cap, INT64_MAX)

    def figures(self) -> dict[str, int]:
        return _figures(
            self, "capacity", "margin", "system", "reserved", "protected", "unmeasured", "gone", "cap", "spare"
        )

    def describe(self, unit: str, size: int) -> str:
        def show(value: int) -> str:
            return f"{value // size}{unit}"

        return (
            f"{show(self.spare)} = capacity {show(self.capacity)} - margin {show(self.margin)}"
            f" - system {show(self.system)} - services {show(self.protected)}"
            + (f" ({show(self.unmeasured)} of it requests of pods not yet measured)" if self.unmeasured else "")
            + ("" if self.cap is None else f", at most {show(self.cap)}")
        )


class MidTerms(Struct, frozen=True, kw_only=True, gc=False):
    reclaimable: int  # What services request, and are predicted never to use.
    unused: int
    unallocated: int
    unallocated_percent: int
    static: int | None  # In the static mode it stands for all of the above.
    cap: int

    @property
    def unallocated_share(self) -> int:
        return percent_of(self.unallocated, self.unallocated_percent)

    @property
    def spare(self) -> int:
        dynamic = max(0, min(self.reclaimable, self.unused)) + self.unallocated_share
        return min(dynamic if self.static is None else self.static, self.cap, INT64_MAX)

    def figures(self) -> dict[str, int]:
        return _figures(self, "reclaimable", "unused", "unallocated", "static", "cap", "spare")

    def describe(self, unit: str, size: int) -> str:
        def show(value: int) -> str:
            return f"{value // size}{unit}"

        dynamic = (
            f"the lesser of reclaimable {show(self.reclaimable)} and unused {show(self.unused)}"
            f" + {self.unallocated_percent}% of unallocated {show(self.unallocated)}"
        )
        amount = dynamic if self.static is None else f"static {show(self.static)}"
        return f"{show(self.spare)} = {amount}, at most {show(self.cap)}"
