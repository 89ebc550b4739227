"""`sweeper demo`: a throwaway Postgres, the example graphs and the real daemon."""
