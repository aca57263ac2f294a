# Gives rsigma the log sources that SigmaHQ's Windows rules use. A category is told by its EventID alone: with a test of
# the Channel too, rsigma indexes rules by that and is eight times slower.
name: windows
transformations:
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: application }],
      conditions: { Channel: Application } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: applocker }],
      conditions: { Channel: Microsoft-Windows-AppLocker/* } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: appmodel-runtime }],
      conditions: { Channel: Microsoft-Windows-AppModel-Runtime/Admin } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: appxdeployment-server }],
      conditions: { Channel: Microsoft-Windows-AppXDeploymentServer/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: appxpackaging-om }],
      conditions: { Channel: Microsoft-Windows-AppxPackaging/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: bits-client }],
      conditions: { Channel: Microsoft-Windows-Bits-Client/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: capi2 }],
      conditions: { Channel: Microsoft-Windows-CAPI2/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: certificateservicesclient-lifecycle-system }],
      conditions: { Channel: Microsoft-Windows-CertificateServicesClient-Lifecycle-System/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: codeintegrity-operational }],
      conditions: { Channel: Microsoft-Windows-CodeIntegrity/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: diagnosis-scripted }],
      conditions: { Channel: Microsoft-Windows-Diagnosis-Scripted/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: dns-client }],
      conditions: { Channel: [Microsoft-Windows-DNS-Client/Operational, Microsoft-Windows-DNS Client Events/Operational] } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: dns-server }],
      conditions: { Channel: DNS Server } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: driver-framework }],
      conditions: { Channel: Microsoft-Windows-DriverFrameworks-UserMode/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: firewall-as }],
      conditions: { Channel: Microsoft-Windows-Windows Firewall With Advanced Security/Firewall } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: iis-configuration }],
      conditions: { Channel: Microsoft-IIS-Configuration/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: ldap }],
      conditions: { Channel: Microsoft-Windows-LDAP-Client/Debug } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: lsa-server }],
      conditions: { Channel: Microsoft-Windows-LSA/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: microsoft-servicebus-client }],
      conditions: { Channel: Microsoft-ServiceBus-Client* } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: msexchange-management }],
      conditions: { Channel: MSExchange Management } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: ntlm }],
      conditions: { Channel: Microsoft-Windows-NTLM/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: openssh }],
      conditions: { Channel: OpenSSH/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: powershell-classic }],
      conditions: { Channel: Windows PowerShell } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: security }],
      conditions: { Channel: Security } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: security-mitigations }],
      conditions: { Channel: Microsoft-Windows-Security-Mitigations/* } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: shell-core }],
      conditions: { Channel: Microsoft-Windows-Shell-Core/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: smbclient-security }],
      conditions: { Channel: Microsoft-Windows-SmbClient/Security } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: smbserver-connectivity }],
      conditions: { Channel: Microsoft-Windows-SMBServer/Connectivity } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: sysmon }],
      conditions: { Channel: Microsoft-Windows-Sysmon/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: taskscheduler }],
      conditions: { Channel: Microsoft-Windows-TaskScheduler/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: terminalservices-localsessionmanager }],
      conditions: { Channel: Microsoft-Windows-TerminalServices-LocalSessionManager/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: wmi }],
      conditions: { Channel: Microsoft-Windows-WMI-Activity/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: system }],
      conditions: { Channel: System } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, service: windefend }],
      conditions: { Channel: Microsoft-Windows-Windows Defender/Operational } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: process_creation }],
      conditions: { EventID: 1 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: file_change }],
      conditions: { EventID: 2 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: network_connection }],
      conditions: { EventID: 3 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: sysmon_status }],
      conditions: { EventID: [4, 16] } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: driver_load }],
      conditions: { EventID: 6 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: image_load }],
      conditions: { EventID: 7 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: create_remote_thread }],
      conditions: { EventID: 8 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: raw_access_thread }],
      conditions: { EventID: 9 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: process_access }],
      conditions: { EventID: 10 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: file_event }],
      conditions: { EventID: 11 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: registry_event }],
      conditions: { EventID: [12, 13, 14] } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: registry_add }],
      conditions: { EventID: 12, EventType: Create* } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: registry_delete }],
      conditions: { EventID: 12, EventType: Delete* } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: registry_set }],
      conditions: { EventID: 13 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: create_stream_hash }],
      conditions: { EventID: 15 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: pipe_created }],
      conditions: { EventID: [17, 18] } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: wmi_event }],
      conditions: { EventID: [19, 20, 21] } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: dns_query }],
      conditions: { EventID: 22 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: file_delete }],
      conditions: { EventID: 23 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: process_tampering }],
      conditions: { EventID: 25 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: file_executable_detected }],
      conditions: { EventID: 29 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: sysmon_error }],
      conditions: { EventID: 255 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: ps_module }],
      conditions: { EventID: 4103 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: ps_script }],
      conditions: { EventID: 4104 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: ps_classic_start }],
      conditions: { EventID: 400 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: ps_classic_provider_start }],
      conditions: { EventID: 600 } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: file_access }],
      conditions: { Provider_Name: Microsoft-Windows-Kernel-File } }
  - { type: add_condition, prepend: true, rule_conditions: [{ type: logsource, category: file_rename }],
      conditions: { Provider_Name: Microsoft-Windows-Kernel-File } }
  # As NXLog writes it.
  - { type: field_name_mapping, mapping: { Provider_Name: SourceName } }
