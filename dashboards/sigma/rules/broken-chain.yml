title: A session's audit chain is broken
id: d5fa2cfd-7bcc-4547-83ba-077f1e3cb619
status: test
description: >-
  The evidence contradicts itself: a hash or a signature is wrong, or a step is missing from the middle of the chain.
  Run acs-trail verify --session with unmapped.acs.session_id.
logsource:
  product: acs_trail
detection:
  finding:
    metadata.event_code: finding
    unmapped.acs.rule: chain_broken
  retracted:
    activity_id: 3
  condition: finding and not retracted
falsepositives:
  - A record that came after the grace period. A later event with the same finding_info.uid then closes the finding
level: high
