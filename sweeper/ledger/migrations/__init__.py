"""The ledger's formats, one file for each. A migration that has been released is never edited."""
