title: An approval is granted if nobody answers
id: 1697348b-a5cf-4202-8b5a-b317a535cd2f
status: test
description: >-
  The Guardian asked for approval with timeout_disposition allow, so the step runs if the approver stays silent.
  ACS does not report how an ask ended, so this finds the terms and not the timeout.
logsource:
  product: acs_trail
detection:
  ask:
    metadata.event_code: decision
    unmapped.acs.decision: ask
    unmapped.acs.ask.timeout_disposition: allow
  condition: ask
falsepositives:
  - A policy that is meant only to give notice of a step
level: medium
