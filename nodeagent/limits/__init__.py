"""Enforcing the batch requests and limits that the kubelet does not understand."""
