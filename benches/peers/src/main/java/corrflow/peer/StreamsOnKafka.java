package corrflow.peer;

import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.processor.api.RecordMetadata;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/**
 * Kafka Streams with {@code exactly_once_v2}, through the Processor API.
 *
 * <p>The input is not keyed by customer, so events that play a role are packed and repartitioned.
 * A system property {@code streams.KEY} overrides the option {@code KEY}, and {@code peer.cache=true}
 * puts the record cache before the store.
 */
final class StreamsOnKafka extends KafkaRuns {
    static final String STORE = "windows";

    private static final String OVERRIDE_PREFIX = "streams.";
    /** More than there are customers, so that nothing is evicted. */
    private static final int STORE_ENTRIES = 1_000_000;

    private KafkaStreams streams;

    StreamsOnKafka(Rule rule, String brokers, int intervalMs) {
        super(rule, brokers, intervalMs);
    }

    @Override
    void start(String name) throws InterruptedException {
        streams = new KafkaStreams(topology().build(), options(name));
        streams.setUncaughtExceptionHandler(failure -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        streams.start();
        while (streams.state() != KafkaStreams.State.RUNNING) {
            Thread.sleep(10);
        }
    }

    @Override
    void stop() {
        streams.close(Duration.ofMinutes(1));
    }

    private StreamsBuilder topology() {
        // This is the one built-in store that hashes; the plain in-memory one is a tree.
        StoreBuilder<?> store =
                Stores.keyValueStoreBuilder(Stores.lruMap(STORE, STORE_ENTRIES), Serdes.String(), Serdes.ByteArray());
        Produced<String, byte[]> produced = Produced.with(Serdes.String(), Serdes.ByteArray());
        StreamsBuilder builder = new StreamsBuilder();
        builder.addStateStore(Boolean.getBoolean("peer.cache") ? store.withCachingEnabled() : store)
                .stream(INPUT, Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .process(Packing::new)
                .repartition(Repartitioned.with(Serdes.String(), Serdes.ByteArray()))
                .process(() -> new RuleProcessor(rule), STORE)
                .to((customer, json, context) -> customer == null ? LATE : OUTPUT, produced);
        return builder;
    }

    private Properties options(String name) {
        Properties options = new Properties();
        options.put("application.id", name);
        options.put("bootstrap.servers", brokers);
        options.put("processing.guarantee", "exactly_once_v2");
        options.put("commit.interval.ms", intervalMs);
        options.put("num.stream.threads", 2);
        // Each task has one input, so there is nothing to wait for.
        options.put("max.task.idle.ms", -1);
        options.put("poll.ms", Math.min(100, intervalMs / 10));
        options.put("buffered.records.per.partition", 20_000);
        options.put("consumer.max.poll.records", 10_000);
        options.put("consumer.max.partition.fetch.bytes", 4 << 20);
        options.put("consumer.receive.buffer.bytes", -1);
        // A fetch of a partition that has nothing committed holds back the next one of the input.
        options.put("consumer.fetch.max.wait.ms", Math.min(100, intervalMs / 10));
        options.put("producer.batch.size", 1 << 18);
        // A transaction that starts while the last is being completed is told to try again.
        options.put("producer.retry.backoff.ms", 5);
        options.put("producer.transaction.timeout.ms", 600_000);
        for (String key : System.getProperties().stringPropertyNames()) {
            if (key.startsWith(OVERRIDE_PREFIX)) {
                options.put(key.substring(OVERRIDE_PREFIX.length()), System.getProperty(key));
            }
        }
        return options;
    }

    /** Decodes one partition of the input, and keys it by customer. */
    private static final class Packing extends ContextualProcessor<byte[], byte[], String, byte[]> {
        private final RecordCodec codec = new RecordCodec();
        private long newest = Long.MIN_VALUE;

        @Override
        public void process(Record<byte[], byte[]> record) {
            RecordMetadata origin = context().recordMetadata().orElseThrow();
            Event event = codec.decode(record.value(), origin.partition(), origin.offset());
            newest = Math.max(newest, event.time);
            if (event.role != Event.UNUSED) {
                context().forward(new Record<>(event.customer, Packed.event(newest, event), record.timestamp()));
            }
        }
    }
}
