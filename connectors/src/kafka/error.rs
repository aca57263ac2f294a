//! What can go wrong with Kafka, and which of librdkafka's errors are transient.

use rdkafka::error::RDKafkaErrorCode as Code;

/// A failure of the Kafka connector. No message holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields are")]
pub enum KafkaError {
    /// A setting was rejected before any connection was made.
    #[error("Kafka setting `{name}` {problem}")]
    Setting { name: String, problem: String },
    /// No broker answered in time.
    #[error(
        "cannot {action}: no answer from Kafka at {brokers} ({detail}); check that a broker runs there, that \
         `security.protocol` suits its listener, and that its `advertised.listeners` can be reached from here"
    )]
    Unreachable {
        brokers: String,
        action: String,
        /// The last connection error.
        detail: String,
    },
    /// The broker refused the login, or its certificate was not trusted.
    #[error(
        "cannot log in to Kafka at {brokers}: {detail}; check `sasl.mechanism`, `sasl.username` and `sasl.password`, \
         and that `ssl.ca.location` names the authority behind the broker's certificate"
    )]
    Login {
        brokers: String,
        /// The reason that the broker or the TLS library gave.
        detail: String,
    },
    /// A topic's name or specification cannot be used.
    #[error("topic {topic:?} {problem}")]
    InvalidTopic { topic: String, problem: String },
    /// The topic does not exist.
    #[error("topic {topic:?} does not exist; check the name, or create corrflow's own with `corrflow topics apply`")]
    NoSuchTopic { topic: String },
    /// The topic has no such partition, or the reader was not given it.
    #[error("topic {topic:?} has no partition {partition} to use here; check whether the topic was created anew")]
    NoSuchPartition { topic: String, partition: u32 },
    /// The log no longer holds the offset to read next.
    #[error("topic {topic:?}, partition {partition}: {}", loss(*wanted, *first_retained, *beyond_end))]
    OffsetLost {
        topic: String,
        partition: u32,
        /// The offset to read next.
        wanted: u64,
        /// The first offset that the log holds.
        first_retained: u64,
        /// The log's end, if `wanted` lay beyond that and not before its start.
        beyond_end: Option<u64>,
    },
    /// A record was not sent because of its size. The transaction is unharmed.
    #[error(
        "a record of {bytes} bytes for topic {topic:?} exceeds the limit of {limit}; raise `max.message.bytes` on \
         every topic written"
    )]
    RecordTooLarge {
        topic: String,
        /// The size of key and value.
        bytes: usize,
        /// The largest size that is sure to fit.
        limit: usize,
    },
    /// The transactional id has a newer holder.
    #[error(
        "fenced: another instance took over the transactional id {transactional_id:?}, or this one stalled for longer \
         than `transaction.timeout.ms`; run one instance of a pipeline at a time"
    )]
    Fenced { transactional_id: String },
    /// Any other failure.
    #[error("cannot {action}: {detail}{}", hint.map(|hint| format!("; {hint}")).unwrap_or_default())]
    Failed {
        /// What was being done, and where.
        action: String,
        /// The reason that the broker or librdkafka gave.
        detail: String,
        hint: Option<&'static str>,
    },
}

impl KafkaError {
    pub(super) fn from_code(action: impl Into<String>, code: Code) -> Self {
        Self::Failed { action: action.into(), detail: code.to_string(), hint: hint(code) }
    }
}

fn loss(wanted: u64, first_retained: u64, beyond_end: Option<u64>) -> String {
    match beyond_end {
        Some(end) => format!(
            "offset {wanted} was beyond the end of the log, now at {end}; the topic was created anew, or the broker \
             lost writes"
        ),
        None => format!(
            "offsets {wanted} to {} were deleted before they were read; keep the topic longer than the longest outage",
            first_retained.saturating_sub(1)
        ),
    }
}

/// The code inside one of the wrapper's errors.
pub(super) fn code_of(error: &rdkafka::error::KafkaError) -> Code {
    match error {
        rdkafka::error::KafkaError::AdminOp(code) => *code,
        other => other.rdkafka_error_code().unwrap_or(Code::Fail),
    }
}

/// Whether a broker's restart or a change of leader explains the error.
pub(super) fn is_transient(code: Code) -> bool {
    is_unanswered(code)
        || matches!(
            code,
            Code::BrokerNotAvailable
                | Code::FencedLeaderEpoch
                | Code::LeaderNotAvailable
                | Code::NetworkException
                | Code::NotController
                | Code::NotLeaderForPartition
                | Code::OffsetNotAvailable
                | Code::ReplicaNotAvailable
                | Code::RequestTimedOut
                | Code::UnknownLeaderEpoch
                | Code::UnknownPartition
                | Code::UnknownTopic
                | Code::UnknownTopicId
                | Code::UnknownTopicOrPartition
        )
}

/// Whether the error only says that no broker answered.
pub(super) fn is_unanswered(code: Code) -> bool {
    matches!(
        code,
        Code::AllBrokersDown
            | Code::BrokerDestroy
            | Code::BrokerTransportFailure
            | Code::DestroyBroker
            | Code::OperationTimedOut
            | Code::Resolve
            | Code::TimedOutQueue
    )
}

pub(super) fn hint(code: Code) -> Option<&'static str> {
    Some(match code {
        Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed => "check this user's ACLs on the broker",
        Code::TransactionalIdAuthorizationFailed => "allow this user Write and Describe on the transactional id",
        Code::InvalidTransactionTimeout => {
            "set `transaction.timeout.ms` below the broker's `transaction.max.timeout.ms`"
        }
        Code::InvalidReplicationFactor => "ask for no more replicas than there are brokers",
        Code::MessageSizeTooLarge => "the topic's `max.message.bytes` may have been lowered; restart to pick it up",
        Code::MessageTimedOut => "no broker took the records within `transaction.timeout.ms`; restart once one is back",
        Code::NotEnoughReplicas => "fewer replicas are in sync than the topic's `min.insync.replicas`",
        Code::UnknownTopic | Code::UnknownTopicOrPartition | Code::UnknownPartition => {
            "check that the topic and partition exist, as none is created on first use"
        }
        Code::LogTruncation => "the broker lost records that were already read; turn unclean leader election off",
        Code::OffsetOutOfRange => "the offset is beyond the end of the log",
        _ => return None,
    })
}
