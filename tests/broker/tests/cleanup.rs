//! A broker does not outlive a test process that is killed.

#![cfg(feature = "kafka")]

use std::env;
use std::io::{self, BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use corrflow_test_broker::{Broker, Options, eventually};

/// Runs itself as the child that gets killed.
#[test]
fn a_killed_test_leaves_no_broker_and_no_folder() {
    if env::var_os("BE_KILLED").is_some() {
        let Some(broker) = Broker::start(Options::default()) else { return };
        println!("serving {} {}", broker.address(), broker.data_folder().display());
        io::stdin().lines().next();
        return;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.arg("--nocapture").env("BE_KILLED", "1").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let Some(place) = lines.find_map(|line| Some(line.split_once("serving ")?.1.to_owned())) else {
        return assert!(child.wait().unwrap().success(), "the child neither served nor skipped");
    };
    let (address, folder) = place.split_once(' ').unwrap();
    assert!(TcpStream::connect(address).is_ok() && Path::new(folder).exists());

    child.kill().unwrap();
    child.wait().unwrap();
    eventually("the port is closed", || TcpStream::connect(address).err());
    eventually("the folder is gone", || (!Path::new(folder).parent().unwrap().exists()).then_some(()));
}
