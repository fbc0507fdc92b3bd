title: A step was denied
id: be48d18b-87da-438a-99bf-6c140cefb3b6
name: acs_trail_deny
status: test
description: The Guardian denied a step. The rule below counts these.
logsource:
  product: acs_trail
detection:
  deny:
    metadata.event_code: decision
    unmapped.acs.decision: deny
  condition: deny
level: low
---
title: A burst of denies in one session
id: 3d170426-ff29-4c43-b098-9b69483f5856
status: test
description: >-
  The Guardian denied ten or more steps of one session within five minutes. The agent may be looking for a way around
  a policy.
correlation:
  type: event_count
  rules:
    - acs_trail_deny
  group-by:
    - unmapped.acs.session_id
  timespan: 5m
  condition:
    gte: 10
falsepositives:
  - An agent that retries one blocked call in a loop
level: high
