name: koordinator
version: 2.0.0
description: Lends the CPU and memory that services leave idle to batch jobs, through Koordinator's APIs.
tags:
  - colocation
  - scheduling
  - overcommit
system:
  vela: ">=1.9.0-0"
  kubernetes: ">=1.25.0-0"
