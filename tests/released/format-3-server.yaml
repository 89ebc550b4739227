# Keys of release 2.0 that cannot stand beside those of format-3.yaml. Never edit this file.
server: {url: "https://agent.example.com", api_key: the key, headers: {X-Tenant-Id: north}}
database: {ledger_dsn: "${DSN}"}
graphs:
  agent: {served: purchase, secret: the secret that the guard has in this fixture}
policies: []
