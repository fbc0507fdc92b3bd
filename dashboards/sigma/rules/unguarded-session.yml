title: A session ran with no Guardian
id: 837ce35e-cf0b-466b-9046-81739e5f563e
status: test
description: >-
  The handshake failed and the session went on, so none of its steps was decided.
logsource:
  product: acs_trail
detection:
  finding:
    metadata.event_code: finding
    unmapped.acs.rule: unguarded_session
  retracted:
    activity_id: 3
  condition: finding and not retracted
falsepositives:
  - A host that is meant to fail open, during planned work on its Guardian
level: high
