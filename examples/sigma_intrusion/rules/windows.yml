title: Shadow copies deleted
id: 5d0c7f0e-3b0a-4c55-9a53-0d6a1f2b7c03
author: The corrflow authors
level: high
tags: [attack.impact, attack.t1490]
logsource:
  product: windows
  category: process_creation
detection:
  program:
    - Image|endswith: \vssadmin.exe
    - OriginalFileName: VSSADMIN.EXE
  arguments:
    CommandLine|contains|all: [delete, shadows]
  backup:
    ParentImage|startswith: C:\Program Files\Backup\
  condition: program and arguments and not backup
