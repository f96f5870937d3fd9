"""The two guards of cpu.idle on the BestEffort tier. A kubelet cannot start while it is set."""
