title: A denied step ran
id: 93bad574-f1a2-4071-871e-d27d3e11ca6b
status: test
description: >-
  The Guardian denied a step, or an approver refused it, and a result or the host's log shows that it ran.
logsource:
  product: acs_trail
detection:
  finding:
    metadata.event_code: finding
    unmapped.acs.rule: deny_violated
  retracted:
    activity_id: 3
  condition: finding and not retracted
falsepositives:
  - A host that reports a result with exit_status success for a call that it blocked
level: critical
