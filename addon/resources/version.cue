package main

import (
	"strconv"
	"strings"
)

// A provider's suffix, as in v1.31.4-eks-1, is not part of any official tag.
_versionParts: strings.Split(strings.Split(strings.Split(parameter.kubernetesVersion, "-")[0], "+")[0]+".0", ".")
_version:      "v1.\(_versionParts[1]).\(_versionParts[2])"
_minor:        strconv.Atoi(_versionParts[1])
