"""The controllers of koord-manager, one to a folder."""
