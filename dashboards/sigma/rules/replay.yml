title: A request was replayed
id: af515c7c-ae4b-4822-a9e8-58a785476f38
status: test
description: >-
  A request was sent a second time. Either the Guardian refused it as a replay, and its ids are then only claims,
  or the Guardian answered it again.
logsource:
  product: acs_trail
detection:
  refused:
    metadata.event_code: rejected_request
    unmapped.acs.rejected.reason: replay_detected
  answered:
    metadata.event_code: finding
    unmapped.acs.rule: replay
  retracted:
    activity_id: 3
  condition: refused or (answered and not retracted)
falsepositives:
  - An agent that retries with the same request id after a lost answer
level: medium
