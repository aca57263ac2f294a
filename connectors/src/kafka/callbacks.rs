//! Receives librdkafka's callbacks: its log, connection errors and delivery reports.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rdkafka::config::{ClientConfig, FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError as RdError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientContext, Message};

use super::error::{KafkaError, code_of};
use super::settings::Settings;

/// Why a connection failed. Calls themselves only report that they timed out.
#[derive(Clone)]
pub(super) struct ConnectionError {
    pub reason: String,
    /// The login or the certificate was refused, so waiting will not help.
    pub refused: bool,
}

pub(super) struct Callbacks {
    settings: Arc<Settings>,
    connection_error: Mutex<Option<ConnectionError>>,
    notices: AtomicU64,
    acknowledged: AtomicU64,
    undelivered: OnceLock<(String, Code)>,
}

/// Creates a consumer, a producer or an admin client, with callbacks of its own.
pub(super) fn create_client<T: FromClientConfigAndContext<Callbacks>>(
    settings: &Arc<Settings>,
    config: &ClientConfig,
) -> Result<T, KafkaError> {
    let (connection_error, notices, acknowledged, undelivered) = Default::default();
    let callbacks = Callbacks { settings: Arc::clone(settings), connection_error, notices, acknowledged, undelivered };
    config.create_with_context(callbacks).map_err(|error| settings.unusable(&error))
}

impl Callbacks {
    /// How many log lines and statistics have come.
    pub fn notices(&self) -> u64 {
        self.notices.load(Ordering::Relaxed)
    }

    /// The latest error. It is kept until it is forgotten, because librdkafka does not repeat an error for 30 s.
    pub fn connection_error(&self) -> Option<ConnectionError> {
        lock(&self.connection_error).clone()
    }

    pub fn forget_connection_error(&self) {
        *lock(&self.connection_error) = None;
    }

    /// How many records the brokers have taken.
    pub fn acknowledged(&self) -> u64 {
        self.acknowledged.load(Ordering::Relaxed)
    }

    /// The topic and the error of the first record that could not be delivered.
    pub fn undelivered(&self) -> Option<&(String, Code)> {
        self.undelivered.get()
    }
}

impl ClientContext for Callbacks {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        self.notices.fetch_add(1, Ordering::Relaxed);
        if self.settings.logs() {
            // A closed stderr is no reason to stop.
            let _ = writeln!(io::stderr(), "librdkafka: {facility} {}", self.settings.redact(message));
        }
    }

    fn stats_raw(&self, _: &[u8]) {
        self.notices.fetch_add(1, Ordering::Relaxed);
    }

    fn error(&self, error: RdError, reason: &str) {
        // A broker that dies during the handshake gives the same two codes, so the wording has to tell.
        let refused = match code_of(&error) {
            Code::AllBrokersDown => return,
            Code::Authentication => reason.contains("Authentication failed") || reason.contains("Unsupported SASL"),
            Code::SSL => reason.contains("certificate verify failed"),
            _ => false,
        };
        let mut connection_error = lock(&self.connection_error);
        if !connection_error.as_ref().is_some_and(|earlier| earlier.refused) {
            *connection_error = Some(ConnectionError { reason: self.settings.redact(reason), refused });
        }
    }
}

impl ConsumerContext for Callbacks {}

impl ProducerContext for Callbacks {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        match result {
            Ok(_) => _ = self.acknowledged.fetch_add(1, Ordering::Relaxed),
            Err((error, record)) => _ = self.undelivered.get_or_init(|| (record.topic().to_owned(), code_of(error))),
        }
    }
}

/// Locks data that is valid after every single write, so that poisoning means nothing.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
