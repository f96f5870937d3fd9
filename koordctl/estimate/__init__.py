"""What a cluster that has not installed the addon could lend."""
