"""Reading a file that the kernel may lack, and wording its refusals."""

from pathlib import Path


def text_of(path: Path) -> str:
    """Empty if it cannot be read."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def cause_of(error: Exception) -> str:
    """Without the number and the path that an OSError would add."""
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)
