//! The user's librdkafka settings: checked, resolved from the environment, and kept out of messages.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{env, fmt};

use rdkafka::config::{ClientConfig, RDKafkaLogLevel};
use rdkafka::error::KafkaError as RdError;
use rdkafka::types::RDKafkaConfRes;

use super::KafkaError;

/// The value of one librdkafka setting.
#[derive(Clone, PartialEq, Eq)]
pub enum Setting {
    /// The value itself. Secrets are refused in this form.
    Plain(String),
    /// The name of the environment variable that holds the value.
    Env(String),
}

impl fmt::Debug for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // It may be a password that has not been refused yet.
            Self::Plain(_) => f.write_str("Plain(..)"),
            Self::Env(variable) => write!(f, "Env({variable:?})"),
        }
    }
}

/// Settings that the connector decides: names, the values that agree with it, and the reason.
const RESERVED: &[(&[&str], &[&str], &str)] = &[
    (&["bootstrap.servers", "metadata.broker.list", "test.mock.num.brokers"], &[], "the brokers are given separately"),
    (&["transactional.id"], &[], "fencing needs the id that corrflow derives"),
    (&["enable.idempotence"], &["true"], "a retry would write records twice"),
    (&["acks", "request.required.acks"], &["all", "-1"], "acknowledged records could be lost"),
    (&["delivery.report.only.error"], &["false"], "every acknowledgement is counted before a commit"),
    (&["isolation.level"], &["read_committed"], "aborted records would be read"),
    (&["auto.offset.reset"], &["error"], "lost input would be skipped in silence"),
    (
        &["enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store"],
        &["false"],
        "offsets are committed together with the output",
    ),
    (&["enable.partition.eof"], &["false"], "corrflow asks the broker where a partition ends"),
    (&["partitioner"], &["murmur2_random"], "keys must go where the Java client puts them"),
    (&["allow.auto.create.topics"], &["false"], "a topic created on first use has the wrong partitions and retention"),
];

/// Defaults for every kind of client. librdkafka's own wait up to 10 s before they notice that a broker is back.
const DEFAULTS: &[(&str, &str)] = &[
    ("client.id", "corrflow"),
    ("socket.nagle.disable", "true"),
    ("socket.keepalive.enable", "true"),
    ("reconnect.backoff.max.ms", "1000"),
];

/// Checked settings. Shared by everything that one [`Client`](super::Client) opens.
pub(super) struct Settings {
    pub brokers: String,
    values: BTreeMap<String, String>,
    /// Longest first, so that a secret which contains another is hidden whole.
    secrets: Vec<String>,
}

impl Settings {
    pub fn new(brokers: &str, settings: &[(String, Setting)]) -> Result<Self, KafkaError> {
        if brokers.trim().is_empty() || brokers.contains(['\0', '@']) {
            return Err(rejected("brokers", "must list brokers as host:port, separated by commas"));
        }
        let (mut values, mut secrets) = (BTreeMap::new(), Vec::new());
        for (name, setting) in settings {
            let value = resolve(name, setting)?;
            if is_reserved(name, &value)? {
                continue;
            }
            check_with_librdkafka(name, setting, &value)?;
            if is_secret(name) && !value.is_empty() {
                secrets.push(value.clone());
            }
            if values.insert(main_name(name).to_owned(), value).is_some() {
                return Err(rejected(name, "is given twice"));
            }
        }
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Ok(Self { brokers: brokers.to_owned(), values, secrets })
    }

    /// A configuration in which the user's settings override `defaults`, and `fixed` overrides both.
    pub fn config(&self, defaults: &[(&str, &str)], fixed: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        let chosen = self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        for (name, value) in DEFAULTS.iter().chain(defaults).copied().chain(chosen).chain(fixed.iter().copied()) {
            config.set(name, value);
        }
        config.set("bootstrap.servers", &self.brokers).set("allow.auto.create.topics", "false");
        config.set_log_level(if self.logs() { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Emerg });
        config
    }

    /// Whether the user asked for librdkafka's log.
    pub fn logs(&self) -> bool {
        self.values.contains_key("debug")
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.values.get(name)?.trim().parse().ok()
    }

    /// How long a question to the broker may go unanswered.
    pub fn request_timeout(&self) -> Duration {
        self.millis("socket.connection.setup.timeout.ms", 15_000)
    }

    pub fn transaction_timeout(&self) -> Duration {
        self.millis("transaction.timeout.ms", 60_000)
    }

    fn millis(&self, name: &str, default: u64) -> Duration {
        // librdkafka takes timeouts as 32-bit milliseconds.
        Duration::from_millis(self.number(name).unwrap_or(default).min(i32::MAX as u64 / 4))
    }

    /// `text` without the secrets. Every message from librdkafka goes through here.
    pub fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
    }

    /// The error for settings that librdkafka accepted one by one but cannot use, such as a missing certificate file.
    pub fn unusable(&self, error: &RdError) -> KafkaError {
        let detail = match error {
            RdError::ClientCreation(reason) | RdError::ClientConfig(_, reason, ..) => self.redact(reason),
            other => self.redact(&other.to_string()),
        };
        let hint = if detail.contains("GSSAPI") {
            "set `sasl.mechanism`, whose default is Kerberos, to SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN"
        } else {
            "check the Kafka settings"
        };
        KafkaError::Failed {
            action: format!("set up a client for Kafka at {}", self.brokers),
            detail,
            hint: Some(hint),
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("brokers", &self.brokers).field("names", &self.values.keys()).finish()
    }
}

pub(super) fn rejected(name: &str, problem: impl Into<String>) -> KafkaError {
    KafkaError::Setting { name: name.to_owned(), problem: problem.into() }
}

/// The spelling under which this module gives defaults. librdkafka would apply two spellings in no fixed order.
fn main_name(name: &str) -> &str {
    match name {
        "queue.buffering.max.ms" => "linger.ms",
        other => other,
    }
}

fn is_secret(name: &str) -> bool {
    ["password", "secret", "passphrase", "key.pem", "oauthbearer.config", "jaas.config"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

fn resolve(name: &str, setting: &Setting) -> Result<String, KafkaError> {
    match setting {
        Setting::Plain(_) if is_secret(name) => {
            Err(rejected(name, "is a secret; name an environment variable that holds it instead of writing it down"))
        }
        Setting::Plain(value) => Ok(value.clone()),
        Setting::Env(variable) => env::var(variable).map_err(|error| {
            // The error's own text would quote the value.
            let state = if error == env::VarError::NotPresent { "is not set" } else { "is not UTF-8" };
            rejected(name, format!("comes from the environment variable {variable}, which {state}"))
        }),
    }
}

/// Whether the connector sets this itself. It is an error to disagree with it.
fn is_reserved(name: &str, value: &str) -> Result<bool, KafkaError> {
    // librdkafka also takes per-topic settings behind this prefix.
    let bare = name.strip_prefix("topic.").unwrap_or(name);
    let Some((_, allowed, reason)) = RESERVED.iter().find(|(names, ..)| names.contains(&bare)) else {
        return Ok(false);
    };
    match allowed.first() {
        _ if allowed.iter().any(|allowed| allowed.eq_ignore_ascii_case(value)) => Ok(true),
        Some(only) => Err(rejected(name, format!("can only be {only:?}: {reason}; remove it"))),
        None => Err(rejected(name, format!("cannot be set: {reason}; remove it"))),
    }
}

fn check_with_librdkafka(name: &str, setting: &Setting, value: &str) -> Result<(), KafkaError> {
    let problem = match (ClientConfig::new().set(name, value).create_native_config(), setting) {
        (Ok(_), _) => return Ok(()),
        (Err(RdError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)), _) => {
            "is unknown; the names are librdkafka's (see its CONFIGURATION.md), not the Java client's".to_owned()
        }
        // librdkafka quotes the value, whole or in part.
        (Err(_), Setting::Env(variable)) => format!("does not accept the value of the environment variable {variable}"),
        (Err(RdError::ClientConfig(_, reason, ..)), _) => format!("is not accepted: {}", reason.trim()),
        (Err(_), _) => "holds a NUL character".to_owned(),
    };
    Err(rejected(name, problem))
}
