title: Untrusted material reached an agent's context
id: 6828c77d-e221-421f-a707-b0c73ee39e39
status: test
description: >-
  A skill was loaded under another digest than was registered, a summary dropped the provenance of what it replaces,
  or one session took untrusted input, read sensitive data and acted outward with no approval.
logsource:
  product: acs_trail
detection:
  finding:
    metadata.event_code: finding
    unmapped.acs.rule:
      - skill_digest_mismatch
      - compaction_laundering
      - rule_of_two
  retracted:
    activity_id: 3
  condition: finding and not retracted
falsepositives:
  - A skill that was updated during a session and not registered again
level: high
