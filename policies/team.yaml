# Two people of a team approve each transfer, in an app of your own: graphs/approvals_app.py.
database:
  dsn: ${DATABASE_URL}
http:
  listen: ${SWEEPER_LISTEN:-127.0.0.1:9464}
  keys:
    app: {secret: "${APP_KEY}", may: [read, decide]}
people: {file: people/team.yaml}
graphs:
  transfer: {import: "graphs.transfer:builder", interrupt_before: []}
receivers:
  app: {webhook: "${APP_URL}/events", secret: "${EVENT_SECRET}"}
tell:
  - {when: [opened, changed, decided, failed, ended], notify: app}
policies:
  - name: transfers
    match: {type: transfer_approval}
    show: [payload.amount, payload.payee]
    assignee: finance
    requester: "{{ state.initiator }}"
    needs: 2
    never_run: [pay]
    choices:
      approve: {answer: {type: transfer_approval, ok: true, by: "{{ approvers }}"}}
      reject: {answer: {type: transfer_approval, ok: false}}
    steps:
      - {after: 2d, action: reject, preset: timeout}
