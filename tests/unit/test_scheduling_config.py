"""Reading the extender's settings."""

import re

import pytest

from koord.config.device_asks import DeviceArgs
from koord.config.scheduling import LoadArgs, NodeThresholds, NumaArgs, ReservationArgs, SchedulingConfig


def plugin(name="LoadAwareScheduling", **args):
    return {"pluginConfig": [{"name": name, "args": args}]}


def test_an_empty_document_gives_the_defaults():
    config = SchedulingConfig.of({})

    assert config == SchedulingConfig(
        LoadArgs(),
        ReservationArgs(enable_preemption=False, gc_duration_seconds=86_400),
        NumaArgs(default_bind="FullPCPUs"),
        DeviceArgs(disable_alignment=False),
    )
    assert config.load.thresholds_on(NodeThresholds()).usage_thresholds == {"cpu": 65, "memory": 95}
    assert config.load.weights == {"cpu": 1, "memory": 1}


def test_a_whole_scheduler_configuration_is_read_by_its_first_profile():
    typed = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "LoadAwareSchedulingArgs"}
    profiles = [plugin(**typed, usageThresholds={"cpu": each}, estimator="defaultEstimator") for each in (50, 60)]

    config = SchedulingConfig.of({"kind": "KubeSchedulerConfiguration", "leaderElection": {}, "profiles": profiles})

    assert (config.load.usage_thresholds, config.warnings) == ({"cpu": 50}, ())


def test_names_match_in_any_case_and_null_is_unset():
    config = SchedulingConfig.of(plugin("Reservation", EnablePreemption=True, gcDurationSeconds=None))

    assert (config.reservations, config.warnings) == (ReservationArgs(enable_preemption=True), ())


@pytest.mark.parametrize(
    ("args", "field"),
    [
        ({"usageThresholds": {"cpu": 101}}, "usageThresholds"),
        ({"prodUsageThresholds": {"cpu": -1}}, "prodUsageThresholds"),
        ({"resourceWeights": {"cpu": "1"}}, "resourceWeights"),
        ({"dominantResourceWeight": -1}, "dominantResourceWeight"),
        ({"estimatedScalingFactors": {"cpu": 0}}, "estimatedScalingFactors"),
        ({"nodeMetricExpirationSeconds": 0}, "nodeMetricExpirationSeconds"),
        ({"estimatedSecondsAfterInitialized": -1}, "estimatedSecondsAfterInitialized"),
        ({"filterExpiredNodeMetrics": "yes"}, "filterExpiredNodeMetrics"),
        ({"estimator": "mine"}, "estimator"),
        ({"aggregated": {"usageAggregationType": "p42"}}, "usageAggregationType"),
        ({"aggregated": {"usageAggregatedDuration": "5 minutes"}}, "usageAggregatedDuration"),
        ({"aggregated": {"scoreAggregatedDuration": "5"}}, "scoreAggregatedDuration"),
    ],
)
def test_an_error_names_the_plugin_and_the_field(args, field):
    with pytest.raises(ValueError, match=field) as caught:
        SchedulingConfig.of(plugin(**args))

    assert "$.LoadAwareScheduling" in str(caught.value)


@pytest.mark.parametrize(
    ("raw", "said"),
    [
        ({"pluginConfig": [{"args": []}]}, "$.pluginConfig[0].args"),
        ({"usageThresholds": {"cpu": 50}}, "it has no pluginConfig"),
        (plugin("Reservation", gcDurationSeconds=0), "$.Reservation.gcDurationSeconds"),
    ],
)
def test_a_misshapen_document_is_refused(raw, said):
    with pytest.raises(ValueError, match=re.escape(said)):
        SchedulingConfig.of(raw)


@pytest.mark.parametrize(
    ("raw", "said"),
    [
        (plugin(usageThreshold={"cpu": 50}), "did you mean usageThresholds?"),
        (plugin(usageThresholds={"gpu": 50}), "'gpu' has no effect"),
        (plugin(supportedResources=["cpu", "gpu"]), "'gpu' has no effect"),
        (plugin(aggregated={"usageThresholds": {"cpu": 50}}), "both usageThresholds and usageAggregationType"),
        (plugin("NodeResourcesFit"), "'NodeResourcesFit' is not the extender's"),
    ],
)
def test_what_has_no_effect_is_reported(raw, said):
    (warning,) = SchedulingConfig.of(raw).warnings

    assert said in warning
