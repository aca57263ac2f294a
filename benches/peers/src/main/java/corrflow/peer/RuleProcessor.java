package corrflow.peer;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Runs a {@link Rule} in Kafka Streams, which has neither watermarks nor timers.
 *
 * <p>Its stream time follows the fastest partition, so after a repartition it would drop the events of
 * the slower. Here each record carries its partition's progress, and the slowest counts. Timers are
 * on the heap and in no changelog, as they follow from the store; the benchmark restores none.
 */
final class RuleProcessor implements Processor<String, byte[], String, byte[]>, Rule.Customer {
    private final Rule rule;
    private final RecordCodec codec = new RecordCodec();
    private final long[] watermarks = new long[KafkaRuns.PARTITIONS];
    private final TreeMap<Long, Set<String>> timers = new TreeMap<>();

    private ProcessorContext<String, byte[]> context;
    private KeyValueStore<String, byte[]> store;
    private long watermark = Long.MIN_VALUE;
    private long timestamp;
    private String name;
    /** What is to be stored once the rule is done, so that the changelog gets one record; or null. */
    private Group[] unsaved;

    RuleProcessor(Rule rule) {
        this.rule = rule;
        Arrays.fill(watermarks, Long.MIN_VALUE);
    }

    @Override
    public void init(ProcessorContext<String, byte[]> context) {
        this.context = context;
        store = context.getStateStore(StreamsOnKafka.STORE);
    }

    @Override
    public void process(Record<String, byte[]> record) {
        Event event = Packed.event(record.value());
        timestamp = record.timestamp();
        name = record.key();
        try {
            rule.onEvent(event, this);
            save();
            advance((int) (event.position >>> Event.OFFSET_BITS), Packed.newest(record.value()));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private void advance(int partition, long newest) throws IOException {
        watermarks[partition] = newest - Job.MAX_SKEW.toMillis() - 1;
        long slowest = Long.MAX_VALUE;
        for (long each : watermarks) {
            slowest = Math.min(slowest, each);
        }
        if (slowest == watermark) {
            return;
        }
        watermark = slowest;
        while (!timers.isEmpty() && timers.firstKey() <= watermark) {
            Map.Entry<Long, Set<String>> due = timers.pollFirstEntry();
            for (String customer : due.getValue()) {
                name = customer;
                rule.onTimer(due.getKey(), this);
                save();
            }
        }
    }

    private void save() {
        if (unsaved != null) {
            store.put(name, unsaved.length == 0 ? null : Packed.groups(unsaved));
            unsaved = null;
        }
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public long watermark() {
        return watermark;
    }

    @Override
    public Group[] groups() {
        byte[] packed = store.get(name);
        return packed == null ? null : Packed.groups(packed);
    }

    @Override
    public void store(Group[] groups) {
        unsaved = groups;
    }

    @Override
    public void changed(Group[] groups) {
        unsaved = groups;
    }

    @Override
    public void wakeAt(long time) {
        timers.computeIfAbsent(time, ignored -> new HashSet<>()).add(name);
    }

    @Override
    public void emit(Correlation result) {
        context.forward(new Record<>(name, codec.encode(result, Output::correlation), timestamp));
    }

    /** A record without a key goes to the topic for late events. */
    @Override
    public void setAside(LateEvent late) {
        context.forward(new Record<>(null, codec.encode(late, Output::late), timestamp));
    }
}
