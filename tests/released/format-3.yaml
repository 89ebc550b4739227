# A configuration as release 2.0 took it. With the other format-3 files, it has every key. Never edit this file.
version: 1
type_field: type
database:
  dsn: ${DSN}
  schema: public
  ledger_dsn: ${DSN}
  ledger_schema: sweeper
  scan_dsn: ${DSN}
  serde: "tests.agents:pickling_serde"
scan: {every: 30s, max_share: 0.1, statement_timeout: 30s, max_bytes: 1048576}
http:
  listen: "127.0.0.1:9464"
  token: a token that is long enough for a sign-in
  public_url: https://sla.example.com
  link_secret: [the newer and longer secret of the fixture, the older and longer secret of the fixture]
  user_header: X-Forwarded-Email
  operators: [director]
  keys:
    app: {secret: the key of the app in this fixture, may: [read, decide, operate]}
people: {file: format-3-people.yaml}
tell:
  - {when: [failed], notify: chat, to: operators, title: "{{ type }}", message: "{{ age }}"}
safety: {grace: 0s, max_timeouts_per_minute: 60, halt_after_failures: 3, max_chain: 3, allow_approve: true}
resume: {timeout: 10m, max_attempts: 5, workers: 1, import_timeout: 60s, max_growth_mib: 256, tracebacks: false}
audit: {retention: 3650d}
retention: {threads: timed_out, after: 3000d, trash: 3650d}
graphs:
  transfer:
    import: "graphs.transfer:builder"
    guard: true
    interrupt_before: []
    interrupt_after: []
    repeatable: [cancel]
    timeout: 5m
    recursion_limit: 50
    call: invoke
    durability: sync
    context: {}
    context_from: {payee: state.payee}
    configurable: {limits: [1]}
    store: "tests.agents:store"
  unused: {import: "tests.agents:needy", hook: "tests.agents:per_thread", interrupt_before: [], repeatable: true}
  remote: {url: "http://127.0.0.1:8000/sla/resume", secret: secret, version_of: transfer, guard: false}
receivers:
  hook: {webhook: "${HOOK}", secret: secret, personal: true, per_minute: 6000}
  chat: {url: "json://127.0.0.1/unused", digest: 1m, language: zh}
calendars:
  office:
    timezone: Europe/Berlin
    hours: ["09:00-12:00", "13:00-17:00"]
    days: [mon-thu, fri]
    holidays: DE-BE
    days_on: [2030-01-05]
    days_off: [2030-01-07]
  shop: {timezone: Europe/Berlin, hours: {mon-fri: "09:00-17:00", sat: "09:00-12:00"}}
policies:
  - name: at-once
    match: {type: transfer_*, payload.amount: {gt: 0, lte: 10}}
    graph: [transfer, remote]
    show: [payload.amount]
    identify_by: [payload.amount]
    steps:
      - {after: 0s, action: reject, preset: timeout, never_run: [pay], otherwise: close, update: {initiator: sweeper}, notify: hook}
  - name: large
    match: {type: transfer_approval, payload.amount: {gte: 10000}}
    graph: transfer
    show: [payload.amount]
    assignee: [finance]
    needs: 2
    distinct: true
    help: Ask the director for more time.
    never_run: [pay]
    choices:
      approve: {answer: {type: "{{ type }}", ok: true}}
      reject: {answer: {type: "{{ type }}", ok: false}}
    tell:
      - {when: [opened, changed, decided, failed, ended], notify: hook}
  - name: assigned
    match: {type: [transfer_approval], node: approve, state.payee: {exists: true}, metadata.tenant: {not: other}}
    graph: transfer
    show: [payload.amount]
    link: "https://example.com/{{ thread_id }}"
    assignee: buyer-lead
    requester: "{{ state.payee }}"
    target: 3000d
    choices:
      approve: {answer: {type: "{{ type }}", ok: true}, label: Pay}
      decline: {means: reject, answer: {type: "{{ type }}", ok: false}, never_run: [pay]}
      change:
        means: approve
        ask: {amount: {kind: number, min: 0, max: "{{ payload.amount }}"}, why: text}
        answer: {ok: true, amount: "{{ input.amount }}", why: "{{ input.why }}"}
    steps:
      - {after: 0s, action: remind, notify: hook, to: assignee, title: "{{ type }}", message: "{{ age }}"}
      - {after: 100%, action: escalate, notify: [chat], to: [assignee, manager], every: 1d, times: 2}
      - {after: 3600d, action: approve, answer: {ok: true}, min_notice: 1h}
  - name: breakpoints
    match: {type: breakpoint, node: tools, tool: refund, tool_calls.*.args.amount: {gte: 1, lt: 2}, tool_calls.any.name: refund}
    graph: remote
    calendar: office
    deadline_from: state.expires_at
    steps:
      - {after: 8h, action: expire, close: true, min_notice: none, update: {messages: "{{ tool_calls | tool_messages }}"}}
