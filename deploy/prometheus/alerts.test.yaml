# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: absent only when every replica is gone
    interval: 1m
    input_series:
      - {series: 'sweeper_last_scan_success_timestamp_seconds{job="s", instance="a"}', values: '0+60x5 stale'}
      - {series: 'sweeper_last_scan_success_timestamp_seconds{job="s", instance="b"}', values: '0+60x20 stale'}
    alert_rule_test:
      - {eval_time: 20m, alertname: SweeperAbsent, exp_alerts: []}
      - eval_time: 30m
        alertname: SweeperAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No sweeper is being scraped, so nothing times out."}

  - name: stale only when no replica sees a good scan
    interval: 1m
    input_series:
      - {series: 'sweeper_last_scan_success_timestamp_seconds{job="s", instance="a"}', values: '0x60'}
      - {series: 'sweeper_last_scan_success_timestamp_seconds{job="s", instance="b"}', values: '0+60x20 1200x40'}
    alert_rule_test:
      - {eval_time: 30m, alertname: SweeperStale, exp_alerts: []}
      - eval_time: 40m
        alertname: SweeperStale
        exp_alerts:
          - exp_labels: {severity: critical, job: s}
            exp_annotations: {summary: "No scan has succeeded for ten minutes, so new waits go unseen."}

  - name: a second replica is no growth
    interval: 1m
    input_series:
      - {series: 'sweeper_overdue{job="s", instance="a", policy="p", type="t"}', values: '40x150 41+1x120'}
      - {series: 'sweeper_overdue{job="s", instance="b", policy="p", type="t"}', values: '_x80 40x70 41+1x120'}
    alert_rule_test:
      - {eval_time: 140m, alertname: SweeperBacklogGrowing, exp_alerts: []}
      - eval_time: 240m
        alertname: SweeperBacklogGrowing
        exp_alerts:
          - exp_labels: {severity: warning, job: s, policy: p}
            exp_annotations: {summary: "The overdue waits of policy p keep growing."}

  - name: attainment falls from 90% to 50%, and a policy with a few waits says nothing
    interval: 1h
    input_series:
      - {series: 'sweeper_ended_total{job="s", policy="p", outcome="met"}', values: '0+9x48 437+5x24'}
      - {series: 'sweeper_ended_total{job="s", policy="p", outcome="timed_out"}', values: '0+1x48 53+5x24'}
      - {series: 'sweeper_ended_total{job="s", policy="quiet", outcome="met"}', values: '0+1x40 40x32'}
      - {series: 'sweeper_ended_total{job="s", policy="quiet", outcome="breached"}', values: '0x60 2x12'}
    alert_rule_test:
      - {eval_time: 48h, alertname: SweeperAttainmentFalling, exp_alerts: []}
      - eval_time: 72h
        alertname: SweeperAttainmentFalling
        exp_alerts:
          - exp_labels: {severity: warning, job: s, policy: p}
            exp_annotations: {summary: "Policy p meets its target less often than in the week before."}

  - name: waits past their target, and waits with no policy
    interval: 1m
    input_series:
      - {series: 'sweeper_past_target{job="s", instance="a", policy="p", type="t"}', values: '0x10 2x70'}
      - {series: 'sweeper_waiting{job="s", instance="a", policy="p", type="t"}', values: '5x80'}
      - {series: 'sweeper_waiting{job="s", instance="a", policy="none", type="new"}', values: '0x10 1x70'}
    alert_rule_test:
      - {eval_time: 60m, alertname: SweeperPastTarget, exp_alerts: []}
      - eval_time: 75m
        alertname: SweeperPastTarget
        exp_alerts:
          - exp_labels: {severity: info, job: s, policy: p}
            exp_annotations: {summary: "Policy p has open waits that are past their target."}
      - eval_time: 75m
        alertname: SweeperNoPolicy
        exp_alerts:
          - exp_labels: {severity: warning, job: s, type: new}
            exp_annotations: {summary: "No policy matches waits of type new, so they never time out."}

  - name: a halt is one alert
    interval: 1m
    input_series:
      - {series: 'sweeper_attention{job="s", instance="a", reason="halted"}', values: '0x5 1x5'}
      - {series: 'sweeper_attention{job="s", instance="b", reason="halted"}', values: '0x5 1x5'}
    alert_rule_test:
      - {eval_time: 4m, alertname: SweeperPolicyHalted, exp_alerts: []}
      - eval_time: 7m
        alertname: SweeperPolicyHalted
        exp_alerts:
          - exp_labels: {severity: critical, job: s}
            exp_annotations: {summary: "A policy is halted, and runs no final step until it is unpaused."}

  - name: a double outcome
    interval: 1m
    input_series:
      - {series: 'sweeper_attention{job="s", instance="a", reason="double_outcome"}', values: '0x5 1x5'}
      - {series: 'sweeper_attention{job="s", instance="b", reason="double_outcome"}', values: '0x5 1x5'}
    alert_rule_test:
      - {eval_time: 4m, alertname: SweeperDoubleOutcome, exp_alerts: []}
      - eval_time: 7m
        alertname: SweeperDoubleOutcome
        exp_alerts:
          - exp_labels: {severity: critical, job: s}
            exp_annotations: {summary: "A person's answer and a timeout both ran on one thread."}

  - name: one retry is not a failing receiver
    interval: 1m
    input_series:
      - {series: 'sweeper_actions_total{job="s", instance="a", outcome="retried"}', values: '0 1x40 2+1x40'}
      - {series: 'sweeper_actions_total{job="s", instance="b", outcome="retried"}', values: '0x80'}
    alert_rule_test:
      - {eval_time: 17m, alertname: SweeperNoticesFailing, exp_alerts: []}
      - eval_time: 70m
        alertname: SweeperNoticesFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: s}
            exp_annotations: {summary: "Notices are not reaching a receiver."}

  - name: a notice that was given up
    interval: 1m
    input_series:
      - {series: 'sweeper_attention{job="s", instance="a", reason="notice_failed"}', values: '0x5 1x30'}
      - {series: 'sweeper_attention{job="s", instance="b", reason="notice_failed"}', values: '0x5 1x30'}
    alert_rule_test:
      - {eval_time: 5m, alertname: SweeperNoticesFailing, exp_alerts: []}
      - eval_time: 25m
        alertname: SweeperNoticesFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: s}
            exp_annotations: {summary: "Notices are not reaching a receiver."}

  - name: a receiver that rests for long counts no retries, and raises one alert
    interval: 1m
    input_series:
      - {series: 'sweeper_attention{job="s", instance="a", reason="notice_retrying"}', values: '1x60'}
    alert_rule_test:
      - {eval_time: 40m, alertname: SweeperNeedsAttention, exp_alerts: []}
      - eval_time: 20m
        alertname: SweeperNoticesFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: s}
            exp_annotations: {summary: "Notices are not reaching a receiver."}

  - name: attention that lasts
    interval: 1m
    input_series:
      - {series: 'sweeper_attention{job="s", instance="a", reason="stuck"}', values: '1x60'}
      - {series: 'sweeper_attention{job="s", instance="b", reason="stuck"}', values: '1x60'}
    alert_rule_test:
      - {eval_time: 20m, alertname: SweeperNeedsAttention, exp_alerts: []}
      - eval_time: 40m
        alertname: SweeperNeedsAttention
        exp_alerts:
          - exp_labels: {severity: warning, job: s, reason: stuck}
            exp_annotations: {summary: "Waits are left for an operator: stuck."}

  - name: one replica with a bad file is enough
    interval: 1m
    input_series:
      - {series: 'sweeper_config_reload_success{job="s", instance="a"}', values: '1x20'}
      - {series: 'sweeper_config_reload_success{job="s", instance="b"}', values: '1x5 0x15'}
    alert_rule_test:
      - {eval_time: 5m, alertname: SweeperReloadFailed, exp_alerts: []}
      - eval_time: 15m
        alertname: SweeperReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: s}
            exp_annotations: {summary: "The configuration file is invalid; the old one is in use, and a restart would fail."}

  - name: two configurations on one ledger
    interval: 1m
    input_series:
      - {series: 'sweeper_config_conflict{job="s", instance="a"}', values: '0x5 1x5'}
    alert_rule_test:
      - {eval_time: 4m, alertname: SweeperConfigConflict, exp_alerts: []}
      - eval_time: 8m
        alertname: SweeperConfigConflict
        exp_alerts:
          - exp_labels: {severity: critical, job: s}
            exp_annotations: {summary: "Replicas with different policies share one ledger, so some policies never run."}
