# The schemas of the requests are added from api.py. A test holds the rest against the real routes and their replies.
openapi: 3.1.0
info:
  title: langgraph-sla-sweeper
  version: "2"
  description: >-
    Send a key of `http.keys` as a bearer token. The GET routes need `read`, and also open to whoever may see the pages.
    They answer 503 until a scan has succeeded. Times are in ISO 8601.
security: [{key: []}]
x-parameters:
  - &policy {name: policy, in: query, schema: {type: string}, description: "A policy's name, or `-` for waits that have none"}
  - &type {name: type, in: query, schema: {type: string}}
  - &q {name: q, in: query, schema: {type: string}, description: "A part of a thread's id or of a `show` field"}
  - &page {name: page, in: query, schema: {type: integer, minimum: 1}, description: Each page has 50.}
  - &since {name: since, in: query, schema: {type: string}, description: "An ISO time, or how long ago, such as 24h. For a report, by default 30 days before `until`."}
  - &until {name: until, in: query, schema: {type: string}, description: The same. It is not a part of the period.}
x-error: &error {description: What went wrong, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
x-types:
  - &text {type: [string, "null"]}
  - &time {type: [string, "null"], format: date-time}
  - &count {type: integer}
  - &flag {type: boolean}
  - &names {type: array, items: {type: string}}
  - &fields {type: [object, "null"], description: "The policy's `show` fields by path, each cut at 1,000 characters"}
  - &alarms {type: array, items: {$ref: "#/components/schemas/Alarm"}, description: "What needs attention and is not an open wait, such as a halted policy"}
  - &retrying {type: array, items: {$ref: "#/components/schemas/Retrying"}, description: The notices that are to be tried again}
  - &waits {type: array, items: {$ref: "#/components/schemas/Wait"}}
  - &ended {type: array, items: {$ref: "#/components/schemas/EndedWait"}}
  - &hold {type: [object, "null"], properties: {until: *time, reason: *text}}
paths:
  /api/backlog:
    get:
      summary: The totals
      responses:
        200: {description: The totals, content: {application/json: {schema: {$ref: "#/components/schemas/Backlog"}}}}
        default: *error
  /api/waits:
    get:
      summary: The waits, with the nearest deadline first
      parameters:
        - {name: assignee, in: query, schema: {type: string}, description: "The open waits that are assigned to this id, or that this person may decide now"}
        - *policy
        - *type
        - {name: thread, in: query, schema: {type: string}, description: "A part of the thread's id"}
        - {name: only, in: query, schema: {enum: [open, overdue, past_target, attention, held]}, description: "Without it, expired and stuck waits are listed too."}
        - *q
        - {name: sort, in: query, schema: {enum: [age]}, description: Puts the oldest first}
        - *page
      responses:
        200:
          description: With `q`, `ended` has the first 50 ended waits that were found.
          content:
            application/json:
              schema: {type: object, properties: {total: *count, waits: *waits, ended: *ended, incomplete: *flag}}
        default: *error
  /api/thread:
    get:
      summary: One thread
      parameters: [{name: id, in: query, required: true, schema: {type: string}}]
      responses:
        200: {description: The thread, content: {application/json: {schema: {$ref: "#/components/schemas/Thread"}}}}
        default: *error
  /api/report:
    get:
      summary: Whether the waits of a period met their targets
      parameters:
        - *since
        - *until
        - {name: by, in: query, schema: {type: string}, description: "As in `sweeper report`"}
        - {name: format, in: query, schema: {enum: [json, csv]}}
      responses:
        200:
          description: The rows of `sweeper report`
          content: {application/json: {schema: {type: array, items: {type: object}}}, text/csv: {schema: {type: string}}}
        default: *error
  /api/ended:
    get:
      summary: The ended waits, with exact matches of `q` first, and then the newest
      description: Without `since` or `until`, the period has no start or no end. A filter of `-` finds the waits that have no such value.
      parameters:
        - *since
        - *until
        - {name: outcome, in: query, schema: {enum: [met, breached, timed_out, other]}}
        - *policy
        - *type
        - {name: assignee, in: query, schema: {type: string}, description: As a report names them}
        - {name: actor, in: query, schema: {type: string}, description: The same}
        - {name: field, in: query, schema: {type: string}, description: "A `show` field, which has to have that `value`"}
        - {name: value, in: query, schema: {type: string}}
        - *q
        - *page
      responses:
        200:
          description: "`anonymous` counts those that cannot be listed, because they were erased. They are not in `total`."
          content: {application/json: {schema: {type: object, properties: {total: *count, anonymous: *count, waits: *ended}}}}
        default: *error
  /api/answer:
    post:
      summary: Answer a question as a person. It needs `decide`, and is safe to repeat.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}}
      responses:
        200: {description: The answer is committed., content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
        400: {<<: *error, description: "A field, the choice or a value is wrong."}
        403: {<<: *error, description: "The key, or this person, may not decide."}
        409: {<<: *error, description: "It was decided already, it has changed, or it cannot be answered now."}
        503: {<<: *error, description: "It could not be checked, or it is not known whether it was recorded. Send it again."}
        default: *error
  /api/extend:
    post:
      summary: Give a wait more time. It needs `operate`. Each request adds the time again.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Extension"}}}}
      responses:
        200: {description: The new deadline, content: {application/json: {schema: {type: object, properties: {deadline: *time}}}}}
        default: *error
  /api/reassign:
    post:
      summary: Give a wait to other people or groups. It needs `operate`.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Reassignment"}}}}
      responses:
        200: {description: The new assignees, content: {application/json: {schema: {type: object, properties: {assignees: *names}}}}}
        default: *error
  /api/openapi.json:
    get:
      summary: This description. Any key opens it.
      responses:
        200: {description: This description, content: {application/json: {schema: {type: object}}}}
        default: *error
components:
  securitySchemes:
    key: {type: http, scheme: bearer}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string}
        field: {type: string, description: "The field of the request that is wrong, such as `input.amount`"}
    Outcome:
      type: object
      properties:
        status:
          enum: [counted, under_way, taken, failed, open, ended]
          description: >-
            `counted`: the wait needs more approvals. `under_way`: it is decided, and the agent has yet to take the
            answer. `taken`: it has. `failed`: the decision stands, but its run has failed. `open` and `ended`: the
            decision was withdrawn, because no node could read it.
        text: {type: string, description: The same in sentences for the person}
    Backlog:
      type: object
      properties:
        waiting: *count
        overdue: *count
        past_target: *count
        oldest_since: *time
        policies: {type: array, items: {type: object, properties: {name: *text, stopped: *text, waiting: *count, by_age: {type: object}}}}
        types: *names
        attention: {type: object, description: A count for each attention reason}
        alarms: *alarms
        retrying: *retrying
        now: *time
        scanned_at: {<<: *time, description: When the last good scan ended}
        stale: {<<: *flag, description: Two scans in a row are missing.}
        user: {<<: *text, description: The signed-in person to whose waits the figures are narrowed}
        incomplete: {<<: *flag, description: Some of those waits may be missing.}
        paused: {<<: *flag, description: All timeouts are paused.}
        dry_run: *flag
    Wait:
      type: object
      properties:
        thread_id: {type: string}
        wait_id: {type: string}
        interrupt_id: {type: string}
        ordinal: *count
        digest: {type: string, description: It changes with what an approver is shown. Send it with an answer.}
        type: *text
        node: *text
        state: {enum: [waiting, paused, unreadable, stuck, in_flight, expired]}
        policy: *text
        assignee: {<<: *text, description: "The assignees, with commas between them"}
        assignees: *names
        requester: *text
        since: *time
        overdue_at: *time
        target_at: *time
        deadline: *time
        next_action: *text
        next_at: *time
        fields: *fields
        attention: {<<: *text, description: The attention reason}
        cause: *text
        detail: *text
        advice: *text
        hold: *hold
        stopped: {type: [object, "null"], description: "Why its final step cannot run, as a `word` and a `why`"}
        link: {<<: *text, description: "The policy's link. This and the rest are only in /api/thread."}
        obstacle: *text
        to_come: {type: array, items: {type: object, properties: {action: {type: string}, due: *time, notify: *names}}}
        help: *text
        needs: *count
        choices: {type: array, items: {$ref: "#/components/schemas/Choice"}}
        approvals:
          type: array
          description: Those so far that still count. Only approvals with the same choice and `input` add up.
          items:
            type: object
            properties: {person: {type: string}, on_behalf_of: *text, choice: *text, input: {type: [object, "null"]}, at: *time}
        shown:
          type: [object, "null"]
          description: >-
            All that a person has to be shown, uncut, with the `tool_calls` of a preset. The audit records this as what
            they saw. Only a key that may `decide` gets it, the `current` values and the `input` of approvals.
    Choice:
      type: object
      properties:
        name: {type: string}
        label: {type: string}
        means: {enum: [approve, reject, other]}
        needs_comment: *flag
        inputs:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              kind: {enum: [text, number, integer, boolean, json]}
              is_list: {<<: *flag, description: It takes a list of values of that kind.}
              options: {<<: *names, description: "If there are any, the only texts that it takes"}
              min: {type: [number, "null"]}
              max: {type: [number, "null"]}
              required: *flag
              current: {description: The value that it keeps if it is left out}
    EndedWait:
      type: object
      properties:
        thread_id: {type: string}
        wait_id: {type: string}
        interrupt_id: {type: string}
        ordinal: *count
        ended_at: *time
        outcome: {enum: [met, breached, timed_out, other]}
        ending: {enum: [answered, rejected, approved, expired, tripped, closed, superseded, deleted, unknown]}
        seconds: {type: [number, "null"]}
        policy: *text
        type: *text
        assignee: *text
        requester: *text
        since: *time
        target_at: *time
        actor: *text
        approvers: {type: [array, "null"], items: {type: string}}
        choice: {type: [string, "null"]}
        fields: *fields
    Thread:
      type: object
      properties:
        thread_id: {type: string}
        is_known: {<<: *flag, description: Whether the sweeper knows anything of this id}
        waits: *waits
        ended: *ended
        history: {type: array, items: {type: object}, description: "Its last 500 rows of the audit, without what was shown"}
        hold: *hold
        alarms: *alarms
        retrying: *retrying
        trash: {type: [object, "null"], properties: {removed_at: *time, expires_at: *time}, description: If retention has removed it}
    Alarm:
      type: object
      properties: {reason: {type: string}, thread_id: *text, policy: *text, detail: *text}
    Retrying:
      type: object
      properties: {receiver: {type: string}, detail: {type: string}, count: *count, next_at: *time}
