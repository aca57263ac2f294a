title: Failed SSH password
name: ssh_failure
logsource:
  product: linux
  service: sshd
detection:
  keywords: Failed password
  condition: keywords
---
title: Accepted SSH password
name: ssh_success
author: The corrflow authors
level: informational
logsource:
  product: linux
  service: sshd
detection:
  keywords: Accepted password
  condition: keywords
---
title: SSH password guessing
id: 5d0c7f0e-3b0a-4c55-9a53-0d6a1f2b7c01
name: ssh_guessing
author: The corrflow authors
level: medium
tags: [attack.credential-access, attack.t1110.001]
correlation:
  type: event_count
  rules: [ssh_failure]
  group-by: [src_ip]
  timespan: 2m
  condition:
    gte: 5
---
title: SSH login after guessing
id: 5d0c7f0e-3b0a-4c55-9a53-0d6a1f2b7c02
author: The corrflow authors
level: critical
tags: [attack.initial-access, attack.t1078]
correlation:
  type: temporal_ordered
  rules: [ssh_guessing, ssh_success]
  group-by: [src_ip]
  timespan: 10m
  # The two rules also alert by themselves.
  generate: true
