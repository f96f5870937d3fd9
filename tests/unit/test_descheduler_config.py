import copy
import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from controllers.descheduler.config.document import KEY, NAME, Config, Found
from koord.api.core import ConfigMap
from koord.api.meta import convert
from koordctl.errors import UserError
from koordctl.explain.descheduling import descheduling
from tests.descheduling import config, raw_config

AS_KOORDINATOR_SHIPS = """
kind: DeschedulerConfiguration
apiVersion: descheduler/v1alpha2
deschedulingInterval: 10s
dryRun: false
leaderElection: {resourceLock: leases, resourceName: koord-descheduler, resourceNamespace: koordinator-system}
clientConnection: {qps: 50}
metricsBindAddress: 0.0.0.0:10251
healthzBindAddress: 0.0.0.0:10251
enableProfiling: true
enableContentionProfiling: true
profiles:
  - name: koord-descheduler
    pluginConfig:
      - name: LowNodeLoad
        args:
          kind: LowNodeLoadArgs
          apiVersion: descheduler/v1alpha2
          lowThresholds: {cpu: 45, memory: 55}
          highThresholds: {cpu: 75, memory: 80}
          useDeviationThresholds: false
          evictableNamespaces: &system {exclude: [kube-system, koordinator-system]}
      - name: MigrationController
        args: {kind: MigrationControllerArgs, evictionPolicy: Eviction, evictQPS: "10", evictBurst: 1,
               namespaces: *system}
    plugins:
      evict: {enabled: [name: MigrationController], disabled: [name: "*"]}
      deschedule: {disabled: [name: "*"]}
"""
SELECTOR = {"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "c", "operator": "In", "values": ["d"]}]}
RICH = raw_config(
    {"maxMigratingPerWorkload": "10%", "evictQPS": "2", "defaultJobMode": "EvictDirectly", "nodeSelector": "a=b"}
    | {"objectLimiters": {"workload": {"duration": "1m", "maxMigrating": 2}}, "skipEvictionGates": ["PVC"]}
    | {"priorityThreshold": {"value": 5}, "defaultDeleteOptions": {"gracePeriodSeconds": 1}},
    {"nodeSelector": SELECTOR, "maxNoOfPodsToEvictTotal": 3},
    LowNodeLoad={
        "highThresholds": {"cpu": 60},
        "detectorCacheTimeout": "5m",
        "podSelectors": [{"selector": SELECTOR}],
        "nodePools": [{"lowThresholds": {"cpu": 5}, "resourceWeights": {"cpu": 2}, "anomalyCondition": {"timeout": 0}}],
    },
    PodLifeTime={"conditions": [{"type": "Ready"}], "namespaces": {"include": ["shop"]}},
    LowNodeUtilization={"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}},
)


def stored(namespace, text):
    return convert({"metadata": {"name": NAME, "namespace": namespace}, "data": {KEY: text}}, ConfigMap)


def with_profile(**fields):
    return raw_config(top={"profiles": [{"name": "main", **fields}]})


def enabled(*names):
    return {"enabled": [{"name": each} for each in names]}


def test_what_koordinator_ships_is_accepted_with_a_warning_that_it_enables_nothing():
    found = Found.among(stored("ours", AS_KOORDINATOR_SHIPS), None, "ours").config
    (profile,) = found.profiles

    assert (found.interval_seconds, profile.plugins, profile.uses_jobs) == (10, (), True)
    assert profile.migration.namespaces.exclude == ("kube-system", "koordinator-system")
    assert found.warnings == ("LowNodeLoad has arguments in profile 'koord-descheduler', but is not enabled there",)


def test_what_koordinator_ships_gives_its_thresholds_once_the_plugin_is_enabled():
    raw = yaml.safe_load(AS_KOORDINATOR_SHIPS)
    raw["profiles"][0]["plugins"]["balance"] = enabled("LowNodeLoad")

    (plugin,) = Config.of(raw).profiles[0].plugins

    assert (plugin.args.low_thresholds["memory"], plugin.args.high_thresholds["cpu"]) == (55, 75)


def test_acks_values_are_read_from_kube_system():
    load = {"lowThresholds": {"cpu": 20, "memory": 30}, "highThresholds": {"cpu": 50, "memory": 60}}
    text = yaml.safe_dump(raw_config({"defaultJobMode": "EvictDirectly"}, LowNodeLoad=load))

    found = Found.among(None, stored("kube-system", text), "ours").config

    assert (found.interval_seconds, found.warnings) == (120, ())
    assert found.profiles[0].migration.default_job_mode == "EvictDirectly"
    assert found.profiles[0].plugins[0].args.high_thresholds == {"cpu": 50, "memory": 60}


@pytest.mark.parametrize(
    ("own", "source", "error"),
    [
        pytest.param(AS_KOORDINATOR_SHIPS, "ours", "", id="ours wins"),
        pytest.param("{}", "ours", f"ConfigMap ours/{NAME}: it has no profiles", id="even when it is wrong"),
        pytest.param(" \n", "kube-system", "", id="but not when it is blank"),
    ],
)
def test_of_two_config_maps(own, source, error):
    found = Found.among(stored("ours", own), stored("kube-system", json.dumps(raw_config())), "ours")

    assert (found.source.metadata.namespace, found.error, found.config is None) == (source, error, bool(error))


def test_with_no_config_map_the_error_says_where_one_could_be():
    assert Found.among(None, None, "ours").error.startswith(f"neither ours nor kube-system has a ConfigMap {NAME}")


def test_the_defaults_are_koordinators():
    args = Config.of(with_profile()).profiles[0].migration

    assert (args.default_job_mode, args.eviction_policy, args.default_job_ttl) == ("ReservationFirst", "Eviction", "5m")
    assert (args.max_migrating_per_node, args.evict_qps, args.scheduler_names) == (2, 10, ("koord-scheduler",))


def top(**fields):
    return raw_config(top=fields)


def migration(**args):
    return raw_config(args)


def load(**args):
    return raw_config(LowNodeLoad=args)


ERRORS = [
    (top(kind="Policy"), "its kind is Policy"),
    (top(apiVersion="v1"), "'v1' - at `apiVersion`; use descheduler/v1alpha2"),
    (top(dryRn=True), "unknown field dryRn; did you mean dryRun?"),
    (top(dryRun="true"), "Expected `bool`, got `str` - at `dryRun`"),
    (top(deschedulingInterval=120), "deschedulingInterval: '120' is not a duration such as 90s"),
    (top(deschedulingInterval="5ms"), "deschedulingInterval must be at least 1s"),
    (top(maxNoOfPodsToEvictTotal=-1), ">= 0 - at `maxNoOfPodsToEvictTotal`"),
    (top(nodeSelector={"matchLabels": {"a": "b", "pool": None}}), "got `null` - at `nodeSelector.matchLabels.pool`"),
    (top(nodeSelector={"matchExpressions": [{"key": "a", "operator": "Is"}]}), "nodeSelector: operator 'Is' must"),
    (top(profiles=[{"name": "a"}, {"name": "a"}]), "two profiles have the same name"),
    (
        top(profiles=[{}, {"name": "b", "pluginConfig": [{"name": "MigrationController", "args": {"evictQPS": 0}}]}]),
        "profiles[1].MigrationController: evictQPS: '0.0' is not a number above 0",
    ),
    (with_profile(plugins={"balance": enabled("LowNodeLod")}), "'LowNodeLod'; did you mean LowNodeLoad?"),
    (with_profile(plugins={"balance": enabled("ScaleDownBinPack")}), "balance: unknown plugin 'ScaleDownBinPack'; use"),
    (with_profile(plugins={"deschedule": enabled("LowNodeLoad")}), "deschedule: LowNodeLoad belongs under balance"),
    (with_profile(plugins={"evict": enabled("DefaultEvictor")}), "plugins.evict must leave exactly one"),
    (with_profile(pluginConfig=[{"name": "MigrationControler"}]), "did you mean MigrationController?"),
    (with_profile(pluginConfig=[{"name": "LowNodeLoad"}] * 2), "pluginConfig names a plugin twice"),
    (migration(namespaces={"exlude": ["a"]}), "MigrationController.namespaces.exlude; did you mean exclude?"),
    (migration(namespaces={"include": ["a"], "exclude": ["b"]}), "include or exclude, not both - at `namespaces`"),
    (migration(defaultJobMode="Direct"), "'Direct' - at `defaultJobMode`; use ReservationFirst, EvictDirectly"),
    (migration(skipEvictionGates=["PVC", "Pvc"]), "'Pvc' - at `skipEvictionGates[1]`; use BarePods, "),
    (migration(maxMigratingPerWorkload="half"), "maxMigratingPerWorkload: 'half' is neither a number nor a share"),
    (migration(priorityThreshold={"name": "a", "value": 1}), "name or value, not both - at `priorityThreshold`"),
    (migration(nodeSelector="a b"), "MigrationController: nodeSelector: key 'a b'"),
    (migration(defaultJobTTL="1d"), "defaultJobTTL: '1d' is not a duration"),
    (migration(objectLimiters={"workload": {"duration": "x"}}), "1h30m - at `objectLimiters.workload`"),
    (load(highThresholds={"cpu": 50, "memory": 101}), "<= 100.0 - at `highThresholds.memory`"),
    (load(nodePools=[{"lowThresholds": {"cpu": "5%"}}]), "got `str` - at `nodePools[0].lowThresholds.cpu`"),
    (load(lowThresholds={"cpu": 60}, highThresholds={"cpu": 50}), "lowThresholds.cpu is 60, above the 50 of high"),
    (load(lowThresholds={"cpu": 60}, nodePools=[{"highThresholds": {"cpu": 50}}]), "nodePools[0]: lowThresholds.cpu"),
    (load(detectorCacheTimeout="1m"), "detectorCacheTimeout is shorter than deschedulingInterval"),
    (raw_config(PodLifeTime={}), "PodLifeTime: give maxPodLifeTimeSeconds"),
    (raw_config(PodLifeTime={"conditions": [{}]}), "would match every pod - at `conditions[0]`"),
    (raw_config(RemovePodsHavingTooManyRestarts={}), "missing required field `podRestartThreshold`"),
    (raw_config(RemovePodsViolatingNodeAffinity={"nodeAffinityType": ["required"]}), "nodeAffinityType takes"),
    (raw_config(RemovePodsViolatingNodeTaints={"includedTaints": ["a"], "excludedTaints": ["b"]}), "not both"),
    (raw_config(HighNodeUtilization={"thresholds": {"memroy": 5}}), "thresholds: 'memroy' is not cpu, memory"),
    (raw_config(LowNodeUtilization={"thresholds": {"cpu": 5}, "targetThresholds": {}}), "name the same resources"),
]


@pytest.mark.parametrize(("raw", "message"), ERRORS, ids=[message for _, message in ERRORS])
def test_an_error_names_its_cause_and_its_field(raw, message):
    assert message in Found.among(stored("ours", json.dumps(raw)), None, "ours").error


@pytest.mark.parametrize(
    ("raw", "warning"),
    [
        (with_profile(pluginConfig=[{"name": "DefaultEvictor"}]), "DefaultEvictor has arguments in profile 'main'"),
        (migration(arbitrationArgs={"enabled": False}), "arbitrationArgs.enabled has no effect"),
        (load(highThresholds={"gpu": 5}), "so 'gpu' has no effect"),
        (load(), "no high threshold"),
        (raw_config(top={"deschedulingInterval": 0}, RemoveDuplicates={}), "only one round"),
    ],
)
def test_a_setting_without_effect_gets_a_warning(raw, warning):
    (found,) = Config.of(raw).warnings

    assert warning in found


def test_a_preview_refuses_a_wrong_file_by_name_before_it_asks_a_cluster(tmp_path):
    path = tmp_path / "map.json"
    path.write_text(json.dumps({"kind": "ConfigMap", "data": {KEY: "dryRn: true"}}), encoding="utf-16")

    with pytest.raises(UserError, match=r"map\.json: unknown field dryRn"):
        descheduling(config_file=str(path), kubeconfig=str(tmp_path / "none"))


def test_a_pool_inherits_what_it_leaves_unset():
    args = {"lowThresholds": {"cpu": 20}, "useDeviationThresholds": True, "nodePools": [{"highThresholds": {"cpu": 9}}]}

    pool, _ = config(LowNodeLoad=args).profiles[0].plugins[0].args.pools()

    assert (pool.low_thresholds, pool.high_thresholds, pool.use_deviation_thresholds) == ({"cpu": 20}, {"cpu": 9}, True)


def paths(value, above=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*above, key)
        yield from paths(item, (*above, key))


ODD = [None, True, -1, 0, 1.5, 10**400, float("inf"), float("nan"), "", "x", "1%", "9" * 99 + "h", " - at `$.a`"]
ODD += [[], [None], [[]], [{}], {}, {"x": None}, {"name": []}, {"cpu": {}}]


@given(st.lists(st.tuples(st.sampled_from(list(paths(RICH))), st.sampled_from(ODD)), min_size=1, max_size=3))
def test_any_mangled_value_gives_a_configuration_or_a_value_error(changes):
    raw = copy.deepcopy(RICH)
    for path, value in changes:
        if path in set(paths(raw)):
            parent = raw
            for step in path[:-1]:
                parent = parent[step]
            parent[path[-1]] = copy.deepcopy(value)

    with suppress(ValueError):
        assert Config.of(raw).profiles


SCRAPS = st.sampled_from([*"\n\t\0:-{}[]&*!|>'\"%#?", "!!bool ", "!!int ", "!!timestamp ", "<<: ", ".inf", "---\n", ""])


@given(st.integers(0, len(AS_KOORDINATOR_SHIPS)), st.integers(0, 9), SCRAPS)
def test_any_mangled_text_gives_a_configuration_or_an_error(start, length, scrap):
    text = AS_KOORDINATOR_SHIPS[:start] + scrap + AS_KOORDINATOR_SHIPS[start + length :]

    found = Found.among(stored("ours", text), None, "ours")

    assert (found.config is None) == bool(found.error)


def test_the_document_that_is_mangled_is_valid_to_begin_with():
    assert len(Config.of(RICH).profiles[0].plugins) == 3
