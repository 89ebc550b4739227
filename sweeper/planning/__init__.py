"""From a thread and the ledger's record of it, to what is due. No I/O."""
