"""What /metrics serves. A scrape reads the last snapshot of the backlog, and never the database."""

from collections import Counter as Tally
from collections.abc import Iterator
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sweeper.base.causes import WORDS
from sweeper.base.model import ENDINGS
from sweeper.base.plain import one_line
from sweeper.ledger.reports import AGES, MAX_TYPES, OTHER, Backlog
from sweeper.policy.rules import Policy
from sweeper.policy.schema import Config

NO_POLICY = "none"
ALWAYS_SHOWN = 20  # this many policies have all their series from the start
_NOTICE_OUTCOMES = ("sent", "retried", "failed", "dropped")
_FINAL_OUTCOMES = ("done", "refused", "failed", "tripped", "double_outcome")
# The buckets of the histograms, in seconds.
_LONG = (10, 60, 300, 900, 3600, 4 * 3600, 8 * 3600, 86400, 2 * 86400, 4 * 86400, 7 * 86400, 30 * 86400)
_SHORT = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 30, 60, 300, 3600)


class Metrics(Collector):
    """One replica's counters, and gauges that are made from the last `backlog` at each scrape."""

    def __init__(self, config: Config) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        self.backlog: Backlog | None = None
        counter, gauge = partial(Counter, registry=registry), partial(Gauge, registry=registry)
        timer, by_outcome = partial(Histogram, registry=registry, buckets=_SHORT), ["policy", "outcome"]
        self.actions = counter("sweeper_actions", "Steps carried out or attempted.", ["policy", "action", "outcome"])
        self.durations = timer("sweeper_wait_duration_seconds", "How long waits lasted.", by_outcome, buckets=_LONG)
        self.ended = counter("sweeper_ended", "Ended waits, by whether they met their target.", by_outcome)
        self.lateness = timer("sweeper_action_lateness_seconds", "From when a step fell due to when it was done.")
        self.scans = timer("sweeper_scan_duration_seconds", "How long good scans took.")
        self.conflict = gauge("sweeper_config_conflict", "1 if another configuration shares the ledger.")
        self.reloaded = gauge("sweeper_config_reload_success", "1 if the configuration file is the one in use.")
        self.reloaded.set(1)
        self._seen: dict[tuple[str, str], None] = {}  # (type, policy), so that a drained one reads 0
        self.configure(config)
        registry.register(self)
        ProcessCollector(registry=registry)

    def configure(self, config: Config) -> None:
        """`increase()` misses an event unless its series was there before. So each policy gets what the alerts use."""
        self._config, self._in_use = config, set[str]()
        for policy in config.policies:
            for step in (step for step in policy.steps if step.notify):
                self.actions.labels(policy.name, "notify" if step.is_final else step.action, "retried")
        for name in (name for name in (*config.by_name, NO_POLICY) if config.tells(name)):
            self.actions.labels(name, "tell", "retried")
        for policy in config.policies[:ALWAYS_SHOWN]:
            self._start_series(policy)

    def _start_series(self, policy: Policy) -> None:
        """Give a policy all its series. Past the first few policies, this waits until the policy has a wait."""
        self._in_use.add(policy.name)
        for step in policy.steps:
            for outcome in _FINAL_OUTCOMES if step.is_final else _NOTICE_OUTCOMES:
                self.actions.labels(policy.name, step.action, outcome)
            for outcome in _NOTICE_OUTCOMES if step.is_final and step.notify else ():
                self.actions.labels(policy.name, "notify", outcome)
        for outcome in ("answered", "answered_late", *([ENDINGS[policy.final.action]] if policy.final else [])):
            self.durations.labels(policy.name, outcome)
        for outcome in ("met", "breached", "timed_out"):
            self.ended.labels(policy.name, outcome)

    def show(self, backlog: Backlog | None) -> None:
        policies = self._config.by_name
        for name in {group.policy or "" for group in (backlog.groups if backlog else ())} - self._in_use:
            if name in policies:
                self._start_series(policies[name])
        self.backlog = backlog

    def collect(self) -> Iterator[GaugeMetricFamily]:
        backlog = self.backlog
        scanned_at = backlog.status.scanned_at if backlog else None
        yield GaugeMetricFamily(
            "sweeper_last_scan_success_timestamp_seconds",
            "When the last good scan by any replica ended; 0 if none has.",
            scanned_at.timestamp() if scanned_at else 0,
        )
        if backlog and scanned_at:
            yield from self._backlog_families(backlog)

    def _backlog_families(self, backlog: Backlog) -> Iterator[GaugeMetricFamily]:
        waiting, overdue, past_target, by_age = (Tally[tuple[str, str]]() for _ in range(4))
        oldest: dict[tuple[str, str], float] = {}
        for group in (group for group in backlog.groups if group.is_waiting):
            labels = ("unreadable" if group.type is None else one_line(group.type), group.policy or NO_POLICY)
            waiting[labels] += group.count
            overdue[labels] += group.count * group.overdue
            past_target[labels] += group.count * group.past_target
            by_age[labels[1], AGES[group.age]] += group.count
            oldest[labels] = max(oldest.get(labels, 0), (backlog.status.now - group.since).total_seconds())
        configured = [(kind, policy.name) for policy in self._config.policies for kind in policy.types or [OTHER]]
        drained = [labels for labels in self._seen if labels not in waiting]
        kinds = {kind for kind, _ in waiting}
        for kind, _ in reversed(drained):
            kinds |= {kind} if len(kinds) <= MAX_TYPES else set()
        self._seen = dict.fromkeys([*(labels for labels in drained if labels[0] in kinds), *waiting])
        shown = [labels for labels in configured if labels[1] in self._in_use]
        in_use = list(dict.fromkeys([*shown, (OTHER, NO_POLICY), *self._seen]))
        every = list(dict.fromkeys([*configured, *in_use]))  # an alert compares these with their earlier zeros
        for name, text, values, series in (
            ("sweeper_waiting", "Open questions and breakpoints.", waiting, every),
            ("sweeper_overdue", "Open waits that are past the first step of their policy.", overdue, every),
            ("sweeper_past_target", "Open waits that are past the target of their policy.", past_target, in_use),
            ("sweeper_oldest_wait_seconds", "The age of the oldest open wait.", oldest, in_use),
        ):
            family = GaugeMetricFamily(name, text, labels=["type", "policy"])
            for labels in series:
                family.add_metric(labels, values.get(labels, 0))
            yield family
        family = GaugeMetricFamily("sweeper_waiting_by_age", "Open waits, by age.", labels=["policy", "age"])
        for policy in dict.fromkeys(policy for _, policy in in_use):
            for age in AGES:
                family.add_metric([policy, age], by_age[policy, age])
        yield family
        family = GaugeMetricFamily("sweeper_attention", "What is left for an operator.", labels=["reason"])
        counts = backlog.attention()
        for reason in dict.fromkeys(words.reason for words in WORDS.values()):
            family.add_metric([reason], counts.get(reason, 0))
        yield family
