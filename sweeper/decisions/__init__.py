"""Who decides a wait. A decision is one row of the ledger, and its author is a timeout or a person.

A wait has at most one decision that stands, and the first writer wins. The states are `ledger.records.DecisionState`.
Each arrow below is a function in `transitions.py`, and nothing else writes a decision's state.

A person's decision is committed before anything runs, and is never deleted or replaced. The sweeper runs one that came
by a link, on the page or with `sweeper answer`. The agent runs one that came through the guard, and tries it again
only when it is given the same answer again:

    (none) --queue_answer--> QUEUED --start--> RUNNING
    (none) --give_answer--> RUNNING --finish--> TAKEN
                            RUNNING --retry--> RUNNING
                            RUNNING --trip--> TRIPPED
                            RUNNING --fail--> FAILED --start--> RUNNING
                            RUNNING --withdraw--> WITHDRAWN
         QUEUED, RUNNING or FAILED --release--> WITHDRAWN
         QUEUED, RUNNING or FAILED --supersede--> SUPERSEDED

A run that trips before it has stored anything counts as one that has failed, so `trip` is for a stored answer.

So a question gets another answer only after `withdraw`, when it is certain that no node read the first, or after an
operator's `release`. `supersede` only records that somebody has got past the guard.

A timeout's decision is made when its run begins. It gives way to people whenever its run has stored nothing:

    (none) --begin_timeout--> RUNNING --finish--> TAKEN
                              RUNNING --retry--> RUNNING
                              RUNNING --trip--> TRIPPED
                              RUNNING --supersede--> SUPERSEDED
                              RUNNING --take_back--> (none)
    (none) --record_taken--> TAKEN
    (none) --record_marked--> TAKEN
    (none) --record_possible--> TAKEN
    (none) --record_expiry--> TAKEN --release--> WITHDRAWN

Three flags move beside the state:

    binding  The guard holds later runs of the thread against this decision, which was made where the agent could not
             see it. New input, an answer by id or `release` clears it.
    settled  The wait's ending is written, and so are an order's last audit row and its notices. The
             assessment that writes them sets it.
    alarm    An operator has to look. `trip` and `flag_double_outcome` set it, and `sweeper release` clears it.

New input and edits of the state decide nothing. The guard writes a claim for each open wait that they replace, and a
wait has either a claim or a decision.

`admission.py` and `approvers.py` say whether a guarded call may go ahead, `recovery.py` what an order's dead run has
left, and `audit.py` builds every audit row about a wait.
"""
