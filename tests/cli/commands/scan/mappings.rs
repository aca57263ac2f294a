//! Which records each mapping gives to a rule.

use serde_json::{Value, json};

use super::{PROCESSES, SYSMON, TIME, found, lines, matches, rule, scan, thrice, with_rules};

fn event(channel: &str, id: u32, mut data: Value) -> Value {
    let system = json!({ "Channel": channel, "EventID": id, "@timestamp": TIME, "Hostname": "pc-1" });
    data.as_object_mut().unwrap().extend(system.as_object().unwrap().clone());
    data
}

#[test]
fn a_log_source_is_a_channel_and_its_event_ids() {
    let any = |title, logsource| rule(title, logsource, "s: {Computer: pc-1}");
    let scratch = with_rules(&[
        any("process", "category: process_creation"),
        any("sysmon_process", "product: windows, category: process_creation, service: sysmon"),
        any("deleted", "product: windows, category: registry_delete"),
        any("security", "product: windows, service: security"),
        any("linux", "product: linux, category: process_creation"),
        any("cloud", "product: aws"),
        rule("defender", "product: windows, service: windefend", "s: {NewValue: x}"),
    ]);
    let events = [
        event(SYSMON, 1, json!({})),
        event("System", 1, json!({})),
        event("security", 4688, json!({})),
        event(SYSMON, 12, json!({ "EventType": "CreateKey" })),
        event(SYSMON, 12, json!({ "EventType": "DeleteValue" })),
        event("Microsoft-Windows-Windows Defender/Operational", 5007, json!({ "New Value": "x" })),
    ];
    scratch.write("e", lines(&events));
    let expected = ["defender e:6", "deleted e:5", "process e:1", "process e:3", "security e:3", "sysmon_process e:1"];
    assert_eq!(found(&scan(&scratch, "e").expect(0, &["no input", "\"cloud\"", "\"linux\""])), expected);
}

#[test]
fn a_whole_number_may_have_a_point() {
    let scratch = with_rules(&[rule("logon", PROCESSES, "s: {TerminalSessionId: 2}")]);
    scratch.write("e.csv", format!("Channel,EventID,UtcTime,TerminalSessionId\n{SYSMON},1.0,{TIME},2.0\n"));
    assert_eq!(found(&scan(&scratch, "e.csv").expect(0, &[])), ["logon e.csv:1"]);
}

#[test]
fn what_the_security_log_lacks_never_makes_a_rule_match() {
    let scratch = with_rules(&[
        rule("either", PROCESSES, "s: [{Image: a.exe}, {OriginalFileName: a.exe}]"),
        rule("renamed", PROCESSES, "s: {Image: a.exe}, f: {OriginalFileName: a.exe}, condition: s and not f"),
        rule("unusual", PROCESSES, "s: {Image: a.exe}, f: {CommandLine: usual}, condition: s and not f"),
        rule("bare", PROCESSES, "s: {Image: a.exe, CommandLine: ''}"),
    ]);
    let started = |line: &str| event("Security", 4688, json!({ "NewProcessName": "a.exe", "CommandLine": line }));
    scratch.write("e", lines(&[started("odd"), started("")]));
    assert_eq!(found(&scan(&scratch, "e").expect(0, &[])), ["either e:1", "either e:2", "unusual e:1"]);
}

#[test]
fn cloudtrail_is_read_from_documents_and_from_lines() {
    let scratch = with_rules(&[rule("stop", "product: aws, service: cloudtrail", "s: {eventName: StopLogging}")]);
    let call = |name| json!({ "eventTime": TIME, "eventSource": "s", "eventName": name, "recipientAccountId": "17" });
    let calls = [call("ListBuckets"), call("StopLogging")];
    scratch.write("trail/a.json", json!({ "Records": calls }).to_string());
    scratch.write("trail/b.jsonl", lines(&calls));
    scratch.write("trail/c.json", "{\"Records\":[]}");
    scratch.run("gzip trail/a.json").expect(0, &[]);
    let ended = scan(&scratch, "trail").expect(0, &["cloudtrail: 4 records of 2 files"]);
    assert_eq!(found(&ended), ["stop trail/a.json.gz:2", "stop trail/b.jsonl:2"]);
    assert_eq!(matches(&ended)[0]["entity"], "17");
}

#[test]
fn syslog_has_services_keywords_addresses_and_a_year() {
    let failure = rule("failure", "product: linux, service: sshd", "s: [Failed password]");
    let cron = rule("cron", "product: linux, service: cron", "s: [password]");
    let scratch = with_rules(&[failure, thrice("failure", "src_ip"), cron]);
    let line = |(time, app)| format!("{time} web {app}[7]: Failed password for root from 192.0.2.7 port 22 ssh2\n");
    let log = [("Dec 31 23:59:50", "sshd"), ("Jan  1 00:00:01", "CRON"), ("Jan  1 00:00:02", "sshd")];
    scratch.write("auth.log", log.map(line).concat() + &line(("Jan  1 00:00:03", "sshd-session")));
    scratch.run("touch -t 202101050000 auth.log").expect(0, &[]);
    let ended =
        scan(&scratch, "auth.log").expect(0, &["start in 2020", "2021-01-01T00:00:03Z", "\"entity\":\"192.0.2.7\""]);
    assert_eq!(found(&ended), ["cron auth.log:2", "thrice auth.log:1 auth.log:3 auth.log:4"]);
    scan(&scratch, "auth.log --year 2010").expect(0, &["2011-01-01T00:00:03Z"]);
}

#[test]
fn the_other_shipped_kinds_are_recognised() {
    let scratch = with_rules(&[
        rule("sudo", "product: linux, service: sudo", "s: {USER: root}"),
        rule("audit", "product: linux, service: auditd", "s: {type: EXECVE, a0: nc}"),
        rule("web", "category: webserver", "s: {cs-uri-query|contains: cmd=, cs-user-agent: curl, sc-status: 200}"),
    ]);
    let journal =
        json!({ "__REALTIME_TIMESTAMP": "1772445600000000", "_COMM": "sudo", "MESSAGE": "ann : x ; USER=root" });
    scratch.write("l/journal", lines(&[journal]));
    scratch.write("l/audit", "type=EXECVE msg=audit(1772445600.000:7): argc=1 a0=\"nc\"\n");
    scratch.write(
        "l/nginx",
        "192.0.2.7 - - [02/Mar/2026:10:00:00 +0000] \"GET /?cmd=id HTTP/1.1\" 200 5 \"-\" \"curl\"\n",
    );
    let header = "#Fields: date time cs-method cs-uri-stem cs-uri-query cs(User-Agent) sc-status";
    scratch.write("l/iis", format!("{header}\n2026-03-02 10:00:00 GET / cmd=id curl 200\n"));
    let ended = scan(&scratch, "l").expect(0, &["journald: 1", "auditd: 1", "access-log: 1", "w3c: 1"]);
    assert_eq!(found(&ended), ["audit l/audit:1", "sudo l/journal:1", "web l/iis:1", "web l/nginx:1"]);
    assert!(matches(&ended).iter().all(|found| found["evidence"][0]["time"] == TIME));
}

#[test]
fn a_user_s_mapping_adds_a_kind_or_changes_a_shipped_one() {
    let scratch = with_rules(&[rule("evil", PROCESSES, "s: {Image: evil.exe}")]);
    let mappings = "[logsources.agent]
        recognize = [['action', 'Image']]
        time = 'seen'
        fields = { Image = 'process.path' }
        supplies = [{ product = 'windows', category = 'process_creation', when = { action = ['start', 'exec*'] } }]
        [logsources.windows]
        extends = 'windows'
        supplies = [{ category = 'process_creation', service = 'security', when = { EventID = [] } }]";
    scratch.write("mine.toml", mappings);
    let action = |action| json!({ "action": action, "seen": TIME, "process": { "path": "evil.exe" } });
    scratch.write("agent", lines(&[action("stop"), action("Execute")]));
    let started = [(SYSMON, 1, "Image"), ("Security", 4688, "NewProcessName")];
    scratch.write("e", lines(&started.map(|(channel, id, field)| event(channel, id, json!({ field: "evil.exe" })))));
    assert_eq!(found(&scan(&scratch, "agent e").expect(0, &[])), ["evil e:1", "evil e:2"]);
    assert_eq!(found(&scan(&scratch, "agent e --mappings mine.toml").expect(0, &[])), ["evil agent:2", "evil e:1"]);
    scratch.edit("mine.toml", "time =", "tme =");
    scan(&scratch, "e --mappings mine.toml").expect(2, &["mine.toml:3", "did you mean `time`"]);
}
