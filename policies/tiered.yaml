# yaml-language-server: $schema=sweeper.schema.json
# Tiered autonomy for graphs/transfer.py: how much a silence may decide depends on the risk.
version: 1
database:
  dsn: ${DATABASE_URL}

graphs:
  transfer: {import: "../graphs/transfer.py:builder", interrupt_before: []}

safety: {allow_approve: true}

receivers:
  approvers: {url: "${APPROVERS_URL}"}   # a chat, a mailbox or a pager, as docs/notices.md shows
policies:
  - name: low-risk
    match: {type: transfer_approval, payload.risk_level: low, payload.amount: {lt: 1000}}
    show: &shown [payload.amount, payload.payee, payload.risk_level]
    steps:
      - {after: 10m, action: remind, notify: approvers}
      - {after: 1h, action: approve, answer: {type: transfer_approval, ok: true}, min_notice: 30m}

  - name: medium-risk
    match: {type: transfer_approval, payload.risk_level: [low, medium]}
    show: *shown
    steps:
      - {after: 1h, action: remind, notify: approvers, every: 4h}

  # Last and widest, so that a missing or unknown level gets the strictest treatment.
  - name: high-risk
    match: {type: transfer_approval}
    show: *shown
    steps:
      - {after: 30m, action: escalate, notify: approvers}
      - {after: 4h, action: reject, preset: timeout, never_run: [pay]}
