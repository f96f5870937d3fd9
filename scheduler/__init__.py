"""koord-extender, which guides the stock kube-scheduler."""
