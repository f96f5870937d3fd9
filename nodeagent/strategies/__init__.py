"""Pure decisions, from a snapshot to wishes and reasons. Nothing here reads a file or a clock."""
