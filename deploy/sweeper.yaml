# yaml-language-server: $schema=../policies/sweeper.schema.json
# For compose.yaml, with SLAs short enough to watch.
version: 1
database:
  dsn: ${DATABASE_URL}
scan: {every: 5s}
http: {listen: "0.0.0.0:9464", token: "${PAGE_TOKEN}"}

graphs:
  purchase: {url: "http://agent:8000/sla/resume", secret: "${RESUME_SECRET}"}

policies:
  - name: purchases
    match: {type: [budget_approval, payment_approval]}
    show: [payload.po_id, payload.amount]
    steps:
      - {after: 1m, action: remind}
      - {after: 2m, action: escalate}
      - after: 3m
        action: reject
        answer: {type: "{{ type }}", po_id: "{{ payload.po_id }}", ok: false, timeout: true}
        never_run: [pay]
        min_notice: none   # only for this trial, whose notices go to the log
