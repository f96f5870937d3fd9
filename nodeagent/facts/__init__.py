"""What the strategies decide from: the node, its pods, its settings and its latest use, gathered once a tick."""
