//! The broker's `server.properties`, and the certificates of its secure listener.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Options, java};

pub struct Ports {
    pub plain: u16,
    pub controller: u16,
    pub secure: u16,
}

/// How to reach the SASL_SSL listener.
#[derive(Clone, Debug)]
pub struct Secure {
    /// The listener, as `host:port`.
    pub address: String,
    /// For `ssl.ca.location`: the throw-away authority that signed the broker's certificate.
    pub ca_file: PathBuf,
    /// For `sasl.mechanism`.
    pub mechanism: &'static str,
    /// For `sasl.username`.
    pub username: &'static str,
    /// For `sasl.password`.
    pub password: &'static str,
}

impl Secure {
    /// Makes the certificates in `folder`, with the `openssl` command.
    pub(crate) fn create(folder: &Path, port: u16) -> Self {
        // An own configuration keeps the system's default extensions out of the certificates.
        fs::write(folder.join("openssl.cnf"), "[req]\ndistinguished_name=name\n[name]\n").expect("write openssl.cnf");
        let certify = |arguments: &str| {
            let common = "req -config openssl.cnf -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
            java::run(
                Command::new("openssl").args(common.split(' ')).args(arguments.split(' ')).current_dir(folder),
                "",
            );
        };
        certify("-subj /CN=test-authority -keyout ca.key -out ca.pem -addext basicConstraints=critical,CA:TRUE");
        certify(
            "-subj /CN=127.0.0.1 -keyout broker.key -out broker.crt -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1,DNS:localhost",
        );
        let keystore = crate::read(&folder.join("broker.key")) + &crate::read(&folder.join("broker.crt"));
        fs::write(folder.join("broker.pem"), keystore).expect("write the broker's key store");
        Self {
            address: format!("127.0.0.1:{port}"),
            ca_file: folder.join("ca.pem"),
            mechanism: "SCRAM-SHA-512",
            username: "tester",
            password: "throw-away-password",
        }
    }
}

const COMMON: &str = "
process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL
log.dirs=data
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
log.cleaner.dedupe.buffer.size=2097152
log.index.size.max.bytes=1048576
log.initial.task.delay.ms=500
log.retention.check.interval.ms=500
# A starved machine must not make the node give up on itself.
initial.broker.registration.timeout.ms=240000
broker.heartbeat.interval.ms=500
";

const SECURE: &str = "
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
ssl.keystore.type=PEM
ssl.keystore.location=broker.pem
";

const TIERED: &str = "
remote.log.storage.system.enable=true
remote.log.storage.manager.class.name=org.apache.kafka.server.log.remote.storage.LocalTieredStorage
remote.log.metadata.manager.listener.name=PLAINTEXT
remote.log.manager.task.interval.ms=500
rlmm.config.remote.log.metadata.topic.replication.factor=1
rlmm.config.remote.log.metadata.topic.min.isr=1
rlmm.config.remote.log.metadata.topic.num.partitions=1
";

pub fn properties(options: &Options, ports: &Ports, folder: &Path) -> String {
    let mut listeners = format!("PLAINTEXT://127.0.0.1:{}", ports.plain);
    let mut lines = vec![COMMON.to_owned()];
    if options.secure {
        listeners += &format!(",SECURE://127.0.0.1:{}", ports.secure);
        lines.push(SECURE.to_owned());
    }
    if options.tiered {
        lines.extend([TIERED.to_owned(), format!("rsm.config.dir={}", folder.join("remote").display())]);
    }
    lines.extend([
        format!("controller.quorum.voters=1@127.0.0.1:{}", ports.controller),
        format!("listeners={listeners},CONTROLLER://127.0.0.1:{}", ports.controller),
        format!("advertised.listeners={listeners}"),
    ]);
    lines.extend(options.properties.iter().cloned());
    lines.join("\n")
}
