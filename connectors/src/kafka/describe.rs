//! librdkafka's DescribeTopics, the only call that tells a topic's id. The `rdkafka` crate does not wrap it.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::ptr;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode as Code;

/// What tells a topic from an earlier one of the same name, or from itself before it grew.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TopicIdentity {
    pub partitions: u32,
    /// Brokers before Kafka 2.8 have none.
    pub id: Option<String>,
}

/// A pointer that is not null, with the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Owned<T> {
    fn new(pointer: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Option<Self> {
        (!pointer.is_null()).then(|| Self(pointer, destroy))
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: librdkafka handed the pointer over, and nothing else frees it.
        unsafe { (self.1)(self.0) }
    }
}

/// Asks a broker about `topic`. `None` means that there is no such topic.
pub(super) fn describe_topic<C: ClientContext>(
    client: &Client<C>,
    topic: &str,
    timeout: Duration,
) -> Result<Option<TopicIdentity>, Code> {
    let name = CString::new(topic).map_err(|_| Code::InvalidTopic)?;
    let millis = i32::try_from(timeout.as_millis()).unwrap_or(i32::MAX).clamp(1, 60_000);
    let handle = client.native_ptr();
    // SAFETY: `client` outlives every object made here. The request copies its arguments, and holds its own reference
    // to the queue. All pointers read from the result belong to `event`, which lives until they have been copied.
    unsafe {
        let queue = Owned::new(c::rd_kafka_queue_new(handle), c::rd_kafka_queue_destroy).ok_or(Code::Fail)?;
        let names = c::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        let names = Owned::new(names, c::rd_kafka_TopicCollection_destroy).ok_or(Code::Fail)?;
        let options = c::rd_kafka_AdminOptions_new(handle, c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        let options = Owned::new(options, c::rd_kafka_AdminOptions_destroy).ok_or(Code::Fail)?;
        c::rd_kafka_AdminOptions_set_request_timeout(options.0, millis, ptr::null_mut(), 0);
        c::rd_kafka_DescribeTopics(handle, names.0, options.0, queue.0);

        // The request's own timeout answers first, unless the machine is starved.
        let event = c::rd_kafka_queue_poll(queue.0, millis + 5_000);
        let event = Owned::new(event, c::rd_kafka_event_destroy).ok_or(Code::OperationTimedOut)?;
        match Code::from(c::rd_kafka_event_error(event.0)) {
            Code::NoError => {}
            code => return Err(code),
        }
        let result = c::rd_kafka_event_DescribeTopics_result(event.0).as_ref().ok_or(Code::Fail)?;
        let mut count = 0;
        let topics = c::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count != 1 {
            return Err(Code::Fail);
        }
        match Code::from(c::rd_kafka_error_code(c::rd_kafka_TopicDescription_error(*topics))) {
            Code::NoError => {}
            Code::UnknownTopicOrPartition => return Ok(None),
            code => return Err(code),
        }
        c::rd_kafka_TopicDescription_partitions(*topics, &mut count);
        let text = c::rd_kafka_Uuid_base64str(c::rd_kafka_TopicDescription_topic_id(*topics));
        let id = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy());
        // All "A" is the zero id. Kafka's own tools print the URL-safe alphabet.
        let id = id.filter(|id| id.bytes().any(|digit| digit != b'A')).map(|id| id.replace('+', "-").replace('/', "_"));
        Ok(Some(TopicIdentity { partitions: u32::try_from(count).map_err(|_| Code::Fail)?, id }))
    }
}
