//! The console's routes and guards, and `corrflow status`.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::support::handwritten::{prepare, source};
use crate::support::web::{Served, exchange};
use crate::support::{Scratch, eventually};

const TOKEN: &str = "CORRFLOW_CONSOLE_TOKEN=0123456789abcdef";

fn payments() -> Scratch {
    Scratch::copy_of("examples/payments")
}

#[test]
fn memory_and_folder_give_the_correlations_that_were_written() {
    let scratch = Scratch::copy_of("examples/flights");
    let in_memory = Served::finished(&scratch, "corrflow replay disruption.toml --workers 2");
    scratch.run("corrflow replay disruption.toml --out out").expect(0, &[]);
    let versions = scratch.records("out/correlation.cancellation_wave.jsonl");
    let latest: BTreeMap<_, _> =
        versions.iter().filter(|it| it["entity"] == "LGA").map(|it| (it["id"].as_str().unwrap(), it)).collect();
    assert!(latest.len() > 2);
    // What lies beyond the report's length is not committed.
    let uncommitted = latest.values().next().unwrap().to_string().replace("\"version\":", "\"version\":9");
    scratch.append("out/correlation.cancellation_wave.jsonl", &format!("{uncommitted}\n"));
    for served in [in_memory, Served::finished(&scratch, "corrflow console out")] {
        let listing = served.json("correlations?scope=cancellation_wave&entity=LG&limit=500");
        let heads = listing["correlations"].as_array().unwrap();
        assert_eq!((heads.len(), &listing["complete"]), (latest.len(), &json!(true)));
        for head in heads {
            let id = head["id"].as_str().unwrap();
            let (last, history) = (latest[id], served.json(&format!("correlations/cancellation_wave/{id}")));
            assert!(head.as_object().unwrap().iter().all(|(field, value)| last[field] == *value), "{head}");
            assert_eq!(history["versions"].as_array().unwrap().len(), last["version"]);
            for event in history["evidence"].as_array().unwrap() {
                let cites = |it: &&Value| it["evidence"].as_array().unwrap().iter().any(|it| it["id"] == event["id"]);
                let first = versions.iter().filter(|it| it["id"] == id).find(cites).unwrap();
                assert_eq!([&event["version"], &event["arrived_by"]], [&first["version"], &first["emitted_at"]]);
            }
        }
        let two = served.json("correlations?limit=2");
        assert_eq!((two["correlations"].as_array().unwrap().len(), &two["complete"]), (2, &json!(false)));
        for scope in served.json("status")["scopes"].as_array().unwrap() {
            let figures: Vec<_> = scope["funnel"].as_object().unwrap().values().flat_map(Value::as_u64).collect();
            assert_eq!(figures[0], figures[1..8].iter().sum::<u64>());
            let late = scope["too_late"].as_array().unwrap().iter().flat_map(|it| it["events"].as_u64()).sum::<u64>();
            assert_eq!(late, scratch.summary("out")["scopes"][scope["name"].as_str().unwrap()]["late"]);
        }
        served.running.stop().expect(0, &[]);
    }
}

#[test]
fn a_replay_can_be_watched_on_its_way() {
    let orders: Vec<_> = (0..600).map(|at| json!({ "at": at, "seen": at, "who": "ann" })).collect();
    let scope = "[scopes.each]\nentity = 'customer'\nwindow = { tumbling = '1s' }\nevents = [{ role = 'any', source = 'orders' }]";
    let scratch = prepare(&(source("orders", "") + scope), &[("orders", &orders)]);
    scratch.run("mkfifo pipe").expect(0, &[]);
    // It cannot end until the pipe is read.
    let served = Served::start(&scratch, "CORRFLOW_FAULT=small-rounds corrflow replay p.toml 1<>pipe");
    let midway = served.until("a report", |report| report["sources"][0]["read"] != 0);
    assert_eq!(midway["phase"], "running");
    assert!(midway["scopes"][0]["held_by"]["source"].is_string() && midway["scopes"][0]["state_bytes"].is_object());
    let _reader = scratch.start("exec cat pipe");
    let last = served.until("the end", |report| report["phase"] == "finished");
    assert!(midway["sources"][0]["read"].as_u64() < last["sources"][0]["read"].as_u64());
    assert_eq!(last["sources"][0]["partitions"][0]["records"], last["sources"][0]["read"]);
}

#[test]
fn bad_requests_are_refused_and_another_name_for_loopback_is_too() {
    let scratch = payments();
    let served = Served::finished(&scratch, "corrflow replay payments.toml --out out");
    let paths = [
        ("/healthz", 200),
        ("/readyz", 200),
        ("/../summary.json", 404),
        ("/api/v1/correlations?scope=none", 404),
        ("/api/v1/correlations?limit=501", 400),
        ("/api/v1/correlations?entity=%ff%22%5c%", 200),
        ("/api/v1/correlations/../x", 404),
    ];
    paths.iter().for_each(|(path, status)| assert_eq!(served.get(path).status, *status, "{path}"));
    let long = format!("GET /{} HTTP/1.1\r\n\r\n", "x".repeat(20_000));
    let requests = [
        ("GET /api/v1/status HTTP/1.1\r\nHost: rebound.example\r\n\r\n", 403),
        ("GET /api/v1/status HTTP/1.0\r\n\r\n", 403),
        ("POST /api/v1/status HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}", 405),
        ("\0\r\n\r\n", 400),
        (&long, 431),
    ];
    requests.iter().for_each(|(request, status)| assert_eq!(exchange(&served.address, request).status, *status));
    assert!(served.get("/").head.contains("Content-Security-Policy: default-src 'none'; script-src 'self';"));
}

#[test]
fn a_token_guards_the_data_and_is_demanded_off_loopback() {
    let scratch = payments();
    // The port is taken, so nothing could be bound even if the refusal failed.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let elsewhere = format!("corrflow replay payments.toml --out out --listen 0.0.0.0:{port}");
    scratch.run(&format!("CORRFLOW_CONSOLE_TOKEN= {elsewhere}")).expect(2, &["set CORRFLOW_CONSOLE_TOKEN"]);
    scratch.run(&format!("CORRFLOW_CONSOLE_TOKEN=short {elsewhere}")).expect(2, &["16 or more"]);
    assert!(!scratch.path("out").exists());
    let served = Served::finished(&scratch, &format!("{TOKEN} corrflow replay payments.toml"));
    let paths = ["/api/v1/status", "/api/v1/correlations", "/metrics", "/", "/healthz", "/readyz"];
    assert_eq!(paths.map(|path| served.get(path).status), [401, 401, 401, 200, 200, 200]);
    let status = format!("corrflow status http://{}/", served.address);
    scratch.run(&format!("{TOKEN}x {status}")).expect(2, &["wants its token"]);
    scratch.run(&format!("{TOKEN} {status}")).expect(0, &["replay, finished", "cards.jsonl"]);
}

#[test]
fn what_cannot_be_shown_is_explained() {
    let scratch = payments();
    scratch.run("corrflow status nowhere").expect(2, &["neither a folder nor an address"]);
    scratch.run("corrflow console . --listen 0").expect(2, &["holds no report"]);
    scratch.run("corrflow replay payments.toml --listen here").expect(2, &["write a port"]);
    let served = Served::finished(&scratch, "corrflow replay payments.toml --out out");
    scratch.run("corrflow replay payments.toml --out out --listen 0").expect(2, &["is not empty"]);
    let address = &served.address;
    scratch.run(&format!("corrflow console out --listen {address}")).expect(1, &["cannot listen on"]);
    served.running.stop().expect(0, &[]);
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let asking = scratch.start(&format!("corrflow status {}", mute.local_addr().unwrap()));
    drop(mute.accept());
    asking.wait().expect(1, &["no console answers"]);
    // What a run that was killed long ago leaves.
    let report = "out/.corrflow-status.json";
    scratch.edit(report, r#""finished","reported_at":null"#, r#""running","reported_at":"2020-01-01T00:00:00Z""#);
    scratch.run("corrflow status out").expect(0, &["[unresponsive]"]);
    assert_eq!(Served::finished(&scratch, "corrflow console out").get("/readyz").status, 503);
    scratch.edit(report, "\"format\":1", "\"format\":2");
    scratch.run("corrflow status out").expect(2, &["has format 2"]);
}

#[test]
fn clients_that_stall_are_bounded_and_dropped() {
    let scratch = payments();
    let served = Served::finished(&scratch, "corrflow replay payments.toml");
    let mut idle: Vec<_> = (0..100).map(|_| TcpStream::connect(&served.address).unwrap()).collect();
    idle.iter_mut().for_each(|stream| drop(stream.write_all(b"GET / HT")));
    // Each ends with no answer, though none of them hangs up.
    assert!(idle.iter_mut().all(|stream| !matches!(stream.read(&mut [0]), Ok(1))));
    eventually("an answer", || scratch.run(&format!("corrflow status {}", served.address)).status == Some(0));
}

#[cfg(feature = "state")]
#[test]
fn a_tick_is_not_shown_until_it_is_committed_and_a_finished_replay_can_be_shown_again() {
    let scratch = payments();
    let replay = "corrflow replay payments.toml --out done --state state";
    let report = Served::finished(&scratch, replay).json("status");
    assert_eq!(Served::finished(&scratch, replay).json("status")["sources"], report["sources"]);

    let scratch = crate::health::diagnoses::stalled();
    let served = Served::start(&scratch, "CORRFLOW_FAULT=output-sent:1 corrflow run p.toml --out out");
    eventually("the folder's report", || scratch.run("corrflow status out").stdout.contains("1,001"));
    scratch.append("orders-1.jsonl", &crate::health::diagnoses::order(1000));
    assert_eq!(served.running.wait().status, None);
    assert_eq!(scratch.records("out/correlation.each.jsonl").len(), 99);
    assert_eq!(Served::finished(&scratch, "corrflow console out").json("correlations")["correlations"], json!([]));
    let served = Served::start(&scratch, "corrflow run p.toml --out out");
    served.until("the commit", |report| report["scopes"][0]["funnel"]["emitted"] == 99);
    assert_eq!(served.json("correlations?limit=500")["correlations"].as_array().unwrap().len(), 99);
}
