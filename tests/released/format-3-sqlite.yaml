# Keys of release 2.0 that cannot stand beside those of format-3.yaml. Never edit this file.
database: {dsn: "sqlite:///agent.db", ledger_dir: ledger}
people: {import: "tests.people.lookups:plain", authorize: "tests.people.lookups:authorize", timeout: 5s}
policies: []
