# yaml-language-server: $schema=sweeper.schema.json
# What `sweeper demo` runs. It sets the two variables itself.
version: 1
database:
  dsn: ${SWEEPER_DEMO_DSN}
http:
  listen: ${SWEEPER_DEMO_LISTEN:-127.0.0.1:9464}
scan: {every: 500ms}
safety: {grace: 0s}
resume: {workers: 1, import_timeout: 2m}

graphs:
  transfer: {import: "../graphs/transfer.py:builder", interrupt_before: []}
  purchase: {import: "../graphs/purchase.py:builder", interrupt_before: []}
  review: {import: "../graphs/review.py:builder", interrupt_before: []}
  payables: {import: "../graphs/payables.py:agent"}

# The demo prints its notices itself. A real policy names a receiver, and then needs no `min_notice: none`.
x-steps:
  - &reject {action: reject, min_notice: none}
  - &remind {after: 2s, action: remind}
  - &escalate {after: 4s, action: escalate}
  - &slow-remind {after: 4h, action: remind, every: 24h}
  - &slow-escalate {after: 2d, action: escalate}
  - &purchase-answer {type: "{{ type }}", po_id: "{{ payload.po_id }}", ok: false, timeout: true}

policies:
  - name: large-transfers
    match: {type: transfer_approval, payload.amount: {gte: 100000}}
    graph: transfer
    show: [payload.amount, payload.payee]
    assignee: approver
    choices: &transfer-choices
      approve: {answer: {type: "{{ type }}", ok: true}}
      reject: {answer: {type: "{{ type }}", ok: false}}
    target: 2d
    steps: [*slow-remind, *slow-escalate, {after: 7d, <<: *reject, preset: timeout, never_run: [pay]}]

  - name: large-purchases
    match: {type: [budget_approval, payment_approval], payload.amount: {gte: 100000}}
    graph: purchase
    show: [payload.po_id, payload.amount]
    target: 2d
    steps: [*slow-remind, *slow-escalate, {after: 7d, <<: *reject, answer: *purchase-answer, never_run: [pay]}]

  - name: transfers
    match: {type: transfer_approval}
    graph: transfer
    show: [payload.amount, payload.payee]
    assignee: approver
    choices: *transfer-choices
    steps: [*remind, *escalate, {after: 6s, <<: *reject, preset: timeout, never_run: [pay]}]

  - name: purchases
    match: {type: [budget_approval, payment_approval]}
    graph: purchase
    show: [payload.po_id, payload.amount]
    steps: [*remind, *escalate, {after: 6s, <<: *reject, answer: *purchase-answer, never_run: [pay]}]

  - name: drafts
    match: {type: draft_review}
    graph: review
    show: [payload.topic]
    steps: [*remind, *escalate, {after: 6s, <<: *reject, preset: timeout, never_run: [send]}]

  - name: invoices
    match: {type: tool_approval, tool: pay_invoice}
    graph: payables
    show: [tool]
    steps: [*remind, *escalate, {after: 6s, <<: *reject, preset: langchain, never_run: [pay_invoice]}]
