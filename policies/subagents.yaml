# yaml-language-server: $schema=sweeper.schema.json
# Governs the deep agent in graphs/payables.py, whose approval is asked for inside a subagent. Needs deepagents.
version: 1
database:
  dsn: ${DATABASE_URL}

graphs:
  payables: {import: "../graphs/payables.py:agent"}

receivers:
  approvers: {url: "${APPROVERS_URL}"}   # a chat, a mailbox or a pager, as docs/notices.md shows
policies:
  - name: invoices
    match: {type: tool_approval, tool: pay_invoice}
    show: [tool, tool_calls.0.args.invoice]
    steps:
      - {after: 4h, action: remind, notify: approvers}
      - {after: 2d, action: reject, preset: langchain, never_run: [pay_invoice], otherwise: close}
