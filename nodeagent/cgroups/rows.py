"""Files that hold many values, such as one for each disk. Each value goes by FILE#KEY, as if it were a file."""

import errno

MARK = "#"
SCHEDULER_FEATURES = ("features", "sched_features")  # Since Linux 5.13, and before.
_COST_FIELDS = {
    "qos": ("rpct", "rlat", "wpct", "wlat"),
    "model": ("rbps", "rseqiops", "rrandiops", "wbps", "wseqiops", "wrandiops"),
}


def split(file: str) -> tuple[str, str]:
    """The real file, and the key if there is one."""
    if MARK not in file:
        return file, ""
    folder, slash, last = file.rpartition("/")
    name, _, key = last.partition(MARK)
    return folder + slash + name, key


def value_in(file: str, key: str, text: str) -> str:
    """For a disk with no row, it is the value that takes a row away. Raises OSError."""
    name = file.rpartition("/")[2]
    if name in SCHEDULER_FEATURES:
        if {key, f"NO_{key}"}.isdisjoint(words := text.split()):
            raise OSError(errno.EINVAL, "this kernel has no such feature")
        return str(int(key in words))
    disk, _, field = key.partition(" ")
    words = next((row[1:] for row in map(str.split, text.splitlines()) if row[:1] == [disk]), [])
    fields = {each: value for each, _, value in (word.partition("=") for word in words)}
    if field:
        return fields.get(field, "max")
    if (kind := name.rpartition(".cost.")[2]) in _COST_FIELDS:
        # Under ctrl=auto the other figures are the kernel's, and writing one would make them ours.
        shown = (
            *(("enable",) if kind == "qos" else ()),
            "ctrl",
            *(_COST_FIELDS[kind] * (fields.get("ctrl") == "user")),
        )
        fields = {"enable": "0", "ctrl": "auto"} | fields
        return " ".join(f"{each}={fields[each]}" for each in shown if each in fields)
    return words[0] if words else "default" if "weight" in name else "0"


def line_for(file: str, key: str, value: str) -> str:
    """What to write so that only this value changes."""
    if file.rpartition("/")[2] in SCHEDULER_FEATURES:
        return key if value == "1" else f"NO_{key}"
    return f"{key}={value}" if " " in key else f"{key} {value}"
