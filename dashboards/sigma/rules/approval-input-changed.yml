title: An approval was used for another call
id: caea6905-57f0-450d-bd2b-5589660c6f05
status: test
description: >-
  A call that carries an approval has another tool, command or arguments than the call that was held.
logsource:
  product: acs_trail
detection:
  finding:
    metadata.event_code: finding
    unmapped.acs.rule: approval_input_changed
  retracted:
    activity_id: 3
  condition: finding and not retracted
falsepositives:
  - A host that rewrites a call's arguments between the ask and the approved call
level: critical
