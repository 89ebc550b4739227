# yaml-language-server: $schema=sweeper.schema.json
# Governs the agents in graphs/.
version: 1
database:
  dsn: ${DATABASE_URL}

graphs:
  transfer: {import: "../graphs/transfer.py:builder", interrupt_before: []}
  purchase: {import: "../graphs/purchase.py:builder", interrupt_before: []}
  expenses: {import: "../graphs/expenses.py:builder", interrupt_before: []}
  form: {import: "../graphs/form.py:builder", interrupt_before: []}
  review: {import: "../graphs/review.py:builder", interrupt_before: []}
  refunds: {import: "../graphs/refunds.py:build"}

calendars:
  office: {timezone: Europe/Berlin, hours: "09:00-17:00", holidays: DE-BE}

receivers:
  approvers: {url: "${APPROVERS_URL}"}   # a chat, a mailbox or a pager, as docs/notices.md shows

policies:
  - name: transfers
    match: {type: transfer_approval}
    graph: transfer
    show: [payload.amount, payload.payee]
    steps:
      - {after: 1h, action: remind, notify: approvers, every: 1h, times: 3}
      - {after: 4h, action: escalate, notify: approvers}
      - {after: 24h, action: reject, preset: timeout, never_run: [pay]}

  - name: purchases
    match: {type: [budget_approval, payment_approval]}
    graph: purchase
    calendar: office
    show: [payload.po_id, payload.amount]
    steps:
      - {after: 4h, action: remind, notify: approvers}
      - {after: 16h, action: escalate, notify: approvers}
      - after: 24h   # three working days
        action: reject
        answer: {type: "{{ type }}", po_id: "{{ payload.po_id }}", ok: false, timeout: true}
        never_run: [pay]

  - name: expenses
    match: {type: expense_approval}
    graph: expenses
    show: [payload.item, payload.amount]
    steps:
      - {after: 2d, action: remind, notify: approvers}
      - {after: 7d, action: reject, preset: timeout, never_run: []}   # `reimburse` runs anyway, and pays only approvals

  - name: forms
    match: {type: form_question}
    graph: form
    show: [payload.field]
    steps:
      - {after: 1d, action: remind, notify: approvers}
      - {after: 2d, action: reject, preset: timeout, never_run: []}   # nothing follows the form

  - name: drafts
    match: {type: "draft_*"}
    graph: review
    show: [payload.topic]
    steps:
      - {after: 2h, action: remind, notify: approvers}
      - {after: 8h, action: reject, preset: timeout, never_run: [send]}

  - name: refunds
    match: {type: breakpoint, node: tools, tool: refund}
    graph: refunds
    show: [tool]
    steps:
      - {after: 1h, action: remind, notify: approvers}
      - after: 24h
        action: expire
        update: {messages: "{{ tool_calls | tool_messages('Not refunded: nobody approved it in time.') }}"}
