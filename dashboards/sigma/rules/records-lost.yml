title: Audit records were lost before they were stored
id: cd77275f-55b1-4270-8391-31191e02b998
status: test
description: >-
  Kafka's offsets expired before they were read, or the topic was made again or cut short.
  unmapped.acs.details names the partition and the offsets.
logsource:
  product: acs_trail
detection:
  alarm:
    metadata.event_code: notice
    unmapped.acs.notice:
      - offsets_expired
      - topic_remade
      - partition_rewound
  condition: alarm
falsepositives:
  - A topic that was made again on purpose, after all of it had been read
level: high
