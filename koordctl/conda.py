"""Programs from conda-forge, unpacked into the cache folder."""

import asyncio
import shutil
from collections.abc import Sequence
from pathlib import Path

from koordctl import cache, terminal
from koordctl.errors import UserError


def programs(name: str, specs: Sequence[str]) -> Path:
    """The bin folder of these packages. They must not depend on where they are, as the folder is moved."""

    def build(target: Path) -> None:
        with terminal.step(f"Fetching {name} from conda-forge (once)"):
            try:
                asyncio.run(_install(specs, target))
            except Exception as error:  # rattler's errors share no base class.
                raise UserError(
                    f"cannot fetch {', '.join(specs)} from conda-forge; check the network: {error}"
                ) from None
        shutil.rmtree(target / "downloads")

    return cache.entry(name, list(specs), build) / "bin"


async def _install(specs: Sequence[str], target: Path) -> None:
    import rattler  # Slow to import, and seldom needed.

    downloads = target / "downloads"
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target, downloads / "packages", show_progress=False, execute_link_scripts=False)
