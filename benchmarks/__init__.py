"""Speed and memory against their targets. docs/testing.md says how to run each."""
