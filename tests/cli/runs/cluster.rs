//! Several processes as one run.

use std::io::Write;
use std::net::TcpStream;

use crate::support::{Running, Scratch, eventually, free_peers, mixed};

fn start(scratch: &Scratch, line: &str, peers: &str, process: usize) -> Running {
    scratch.start(&format!("{line} --peers {peers} --process {process}"))
}

#[test]
fn two_processes_write_the_bytes_of_one_and_strays_harm_nothing() {
    let (scratch, peers) = (mixed::scratch(300), free_peers(2));
    scratch.run("corrflow replay mixed.toml --out plain --workers 1").expect(0, &[]);
    let line =
        "CORRFLOW_FAULT=small-rounds CORRFLOW_CLUSTER_SECRET=ours corrflow replay mixed.toml --out out --workers 2";
    let leader = start(&scratch, line, &peers, 0);
    let (address, mut strays) = (peers.split(',').next().unwrap(), Vec::new());
    eventually("the leader's port", || TcpStream::connect(address).map(|silent| strays.push(silent)).is_ok());
    TcpStream::connect(address).unwrap().write_all(b"GET /healthz HTTP/1.1\r\nHost: leader\r\n\r\n").unwrap();
    start(&scratch, &line.replace("ours", "theirs"), &peers, 1).wait().expect(2, &["has another secret"]);
    start(&scratch, line, &peers, 1).wait().expect(0, &[]);
    leader.wait().expect(0, &["4 workers"]);
    assert_eq!(scratch.tree("out"), scratch.tree("plain"));
}

#[test]
fn a_replay_killed_in_a_cluster_resumes_in_one_process_and_back() {
    let scratch = mixed::scratch(400);
    scratch.run("corrflow replay mixed.toml --out plain").expect(0, &[]);
    let line = "corrflow replay mixed.toml --out out --state state --workers 1";
    let dying = format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:2 {line}");
    let peers = free_peers(2);
    let [leader, other] = [0, 1].map(|process| start(&scratch, &dying, &peers, process));
    other.wait().expect(1, &["a peer has gone"]);
    assert_eq!((leader.wait().status, scratch.run(&dying).status), (None, None));
    let peers = free_peers(3);
    let ended = [0, 1, 2].map(|process| start(&scratch, line, &peers, process)).map(|it| it.wait().expect(0, &[]));
    assert!(ended[0].stderr.contains("Resuming after"));
    assert_eq!(scratch.tree("out"), scratch.tree("plain"));
}

#[test]
fn peers_that_differ_refuse_each_other() {
    let scratch = mixed::scratch(10);
    scratch.write("other.toml", mixed::pipeline().replace("900", "901"));
    let differences =
        [("other.toml --workers 1", "another pipeline"), ("mixed.toml --workers 2", "another number of workers")];
    for (arguments, message) in differences {
        let peers = free_peers(2);
        let leader = start(&scratch, "corrflow replay mixed.toml --workers 1", &peers, 0);
        start(&scratch, &format!("corrflow replay {arguments}"), &peers, 1).wait().expect(2, &[message]);
        leader.wait().expect(2, &[message]);
    }
    std::fs::copy(env!("CARGO_BIN_EXE_corrflow"), scratch.path("patched")).unwrap();
    scratch.append("patched", "another build");
    let peers = free_peers(2);
    let leader = start(&scratch, "corrflow replay mixed.toml", &peers, 0);
    start(&scratch, "cp patched copy && exec ./copy replay mixed.toml", &peers, 1).wait().expect(2, &["another build"]);
    leader.wait().expect(2, &["another build"]);
}

#[test]
fn off_loopback_a_secret_is_required_before_anything_is_opened() {
    let scratch = mixed::scratch(10);
    // Process 0 only ever listens, so even a faulty check would call nobody.
    let peers = format!("{},0.0.0.0:1", free_peers(1));
    start(&scratch, "corrflow replay mixed.toml", &peers, 0).wait().expect(2, &["CORRFLOW_CLUSTER_SECRET"]);
}

#[test]
fn a_frozen_peer_makes_the_other_exit_and_sigterm_to_any_stops_all() {
    let scratch = mixed::scratch(50);
    let run = || {
        let peers = free_peers(2);
        let [leader, other] =
            [0, 1].map(|process| start(&scratch, "corrflow run mixed.toml --out out --workers 1", &peers, process));
        (leader.until_it_says("running"), other)
    };
    let (leader, other) = run();
    other.signal("STOP");
    leader.wait().expect(1, &["process 1", "silent for 15 s"]);
    other.signal("CONT");
    other.wait().expect(1, &["a peer has gone"]);
    let (leader, other) = run();
    other.stop().expect(0, &[]);
    leader.wait().expect(0, &["2 workers"]);
}
