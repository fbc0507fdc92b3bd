title: A step went ahead with no decision
id: 941c9215-979a-4943-8209-d6c2372992d0
status: test
description: >-
  The Guardian gave no usable decision in time, and the posture let the step proceed. Where
  unmapped.acs.voided_decision is deny, the Guardian would have blocked it.
logsource:
  product: acs_trail
detection:
  failure:
    metadata.event_code: failure
    finding_info.types: decision_failure_fail_open
  condition: failure
falsepositives:
  - An outage of the Guardian that is already known
level: high
