# Keeps batch pods from taking services' memory, disk and cache. Each node does what it can, and
# `koordctl explain node` says what it cannot.
apiVersion: v1
kind: ConfigMap
metadata:
  name: slo-controller-config
  namespace: koordinator-system
data:
  # A service's memory is reclaimed last, up to its request. Together, batch pods get 50 MiB/s each way on one disk
  # (name yours), 30% of the L3 cache and half of the memory bandwidth. The last two take agent.resctrl=true.
  resource-qos-config: |
    {
      "clusterStrategy": {
        "lsClass": {
          "memoryQOS": {"enable": true, "lowLimitPercent": 100}
        },
        "beClass": {
          "memoryQOS": {"enable": true, "throttlingPercent": 80},
          "blkioQOS": {
            "enable": true,
            "blocks": [{"type": "device", "name": "/dev/sdb", "ioCfg": {"readBPS": 52428800, "writeBPS": 52428800}}]
          },
          "resctrlQOS": {"enable": true, "catRangeEndPercent": 30, "mbaPercent": 50}
        }
      }
    }
  # The kernel reclaims in the background sooner, so fewer allocations wait for it. It takes agent.hostSysctls=true.
  system-config: |
    {"clusterStrategy": {"watermarkScaleFactor": 150}}
