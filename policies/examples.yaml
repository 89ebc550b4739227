# yaml-language-server: $schema=sweeper.schema.json
# Governs the agents in graphs/.
version: 1
database:
  dsn: ${DATABASE_URL}

graphs:
  transfer: {import: "../graphs/transfer.py:builder"}
  purchase: {import: "../graphs/purchase.py:builder"}
  expenses: {import: "../graphs/expenses.py:builder"}
  form: {import: "../graphs/form.py:builder"}
  review: {import: "../graphs/review.py:builder"}
  refunds: {import: "../graphs/refunds.py:build"}

calendars:
  office: {timezone: Europe/Berlin, hours: "09:00-17:00", holidays: DE-BE}

# No step names a receiver, so notices go to the log. docs/notices.md shows how to add chat, mail and webhooks.
policies:
  - name: transfers
    match: {type: transfer_approval}
    graph: transfer
    show: [payload.amount, payload.payee]
    steps:
      - {after: 1h, action: remind, every: 1h, times: 3}
      - {after: 4h, action: escalate}
      - {after: 24h, action: reject, preset: timeout, never_run: [pay]}

  - name: purchases
    match: {type: [budget_approval, payment_approval]}
    graph: purchase
    calendar: office
    show: [payload.po_id, payload.amount]
    steps:
      - {after: 4h, action: remind}
      - {after: 16h, action: escalate}
      - after: 24h   # three working days
        action: reject
        answer: {type: "{{ type }}", po_id: "{{ payload.po_id }}", ok: false, timeout: true}
        never_run: [pay]

  - name: expenses
    match: {type: expense_approval}
    graph: expenses
    show: [payload.item, payload.amount]
    steps:
      - {after: 2d, action: remind}
      - {after: 7d, action: reject, preset: timeout}

  - name: forms
    match: {type: form_question}
    graph: form
    show: [payload.field]
    steps:
      - {after: 1d, action: remind}
      - {after: 2d, action: reject, preset: timeout}

  - name: drafts
    match: {type: "draft_*"}
    graph: review
    show: [payload.topic]
    steps:
      - {after: 2h, action: remind}
      - {after: 8h, action: reject, preset: timeout, never_run: [send]}

  - name: refunds
    match: {type: breakpoint, node: tools, tool: refund}
    graph: refunds
    show: [tool]
    steps:
      - {after: 1h, action: remind}
      - after: 24h
        action: expire
        close: true
        update: {messages: "{{ tool_calls | tool_messages('Not refunded: nobody approved it in time.') }}"}
