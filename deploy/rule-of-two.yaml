# An example of the rule_of_two finding: copy it into acs-trail.yaml, and name your own capabilities and tools.
# A value that ends in * matches any that starts so.
rules:
  rule_of_two:
    # Provenance origins. Add tool_output if your tools fetch what others wrote.
    untrusted_origins: [retrieved, external, a2a_inbound]
    # Keep these narrow: what most sessions read would raise a finding in most sessions.
    sensitive_capabilities: [secrets.*]
    sensitive_tools: [read_customer_record]
    outward_capabilities: [network.egress, messaging.*]
    outward_tools: [send_email]
