"""The live changes that stand for one pod."""

from typing import NamedTuple

from koord.config.live import Containers


class Verdict(NamedTuple):
    """On the present form of one Cgroups object, or of the pod's annotation."""

    source: str
    source_uid: str
    generation: int
    containers: tuple[str, ...] = ()
    refusal: str = ""
    superseded_by: str = ""  # A source that wins over it in some field.


class Override(NamedTuple):
    containers: Containers  # All that was granted, merged. Its devices are the numbers of whole disks.
    verdicts: tuple[Verdict, ...] = ()
    sources: tuple[str, ...] = ()  # Of what was granted, which may be an earlier form.
