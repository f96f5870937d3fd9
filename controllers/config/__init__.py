"""Follows the settings ConfigMaps."""
