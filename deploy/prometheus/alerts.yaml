# Every replica reports the same backlog, so gauges take the max across them; each counts its own actions,
# so counters take the sum. docs/runbook.md says what to do about each alert.
groups:
  - name: sweeper
    rules:
      - alert: SweeperAbsent
        expr: absent(sweeper_last_scan_success_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No sweeper is being scraped, so nothing times out."}

      - alert: SweeperStale
        expr: time() - max by (job) (sweeper_last_scan_success_timestamp_seconds) > 600
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No scan has succeeded for ten minutes, so new waits go unseen."}

      - alert: SweeperBacklogGrowing
        expr: |
          sum by (job, policy) (max by (job, policy, type) (sweeper_overdue))
            > 1.25 * sum by (job, policy) (max by (job, policy, type) (sweeper_overdue offset 1h)) + 10
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The overdue waits of policy {{ $labels.policy }} keep growing."}

      - alert: SweeperAttainmentFalling
        expr: |
          sum by (job, policy) (increase(sweeper_ended_total{outcome="met"}[1d]))
              / (sum by (job, policy) (increase(sweeper_ended_total{outcome!="other"}[1d])) >= 10)
            < sum by (job, policy) (increase(sweeper_ended_total{outcome="met"}[7d] offset 1d))
              / sum by (job, policy) (increase(sweeper_ended_total{outcome!="other"}[7d] offset 1d)) - 0.1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "Policy {{ $labels.policy }} meets its target less often than in the week before."}

      - alert: SweeperPastTarget
        expr: sum by (job, policy) (max by (job, policy, type) (sweeper_past_target)) > 0
        for: 1h
        labels: {severity: info}
        annotations: {summary: "Policy {{ $labels.policy }} has open waits that are past their target."}

      - alert: SweeperNoPolicy
        expr: max by (job, type) (sweeper_waiting{policy="none"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "No policy matches waits of type {{ $labels.type }}, so they never time out."}

      - alert: SweeperPolicyHalted
        expr: max by (job) (sweeper_attention{reason="halted"}) > 0
        labels: {severity: critical}
        annotations: {summary: "A policy is halted, and runs no final step until it is unpaused."}

      - alert: SweeperDoubleOutcome
        expr: max by (job) (sweeper_attention{reason="double_outcome"}) > 0
        labels: {severity: critical}
        annotations: {summary: "A person's answer and a timeout both ran on one thread."}

      - alert: SweeperNoticesFailing
        expr: |
          max by (job) (sweeper_attention{reason=~"notice_failed|notice_retrying"}) > 0
            or sum by (job) (increase(sweeper_actions_total{outcome="retried"}[12m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Notices are not reaching a receiver."}

      - alert: SweeperNeedsAttention
        expr: max by (job, reason) (sweeper_attention{reason!~"halted|double_outcome|notice_failed|notice_retrying"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Waits are left for an operator: {{ $labels.reason }}."}

      - alert: SweeperConfigConflict
        expr: max by (job) (sweeper_config_conflict) > 0
        labels: {severity: critical}
        annotations: {summary: "Replicas with different policies share one ledger, so some policies never run."}

      - alert: SweeperReloadFailed
        expr: min by (job) (sweeper_config_reload_success) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The configuration file is invalid; the old one is in use, and a restart would fail."}
