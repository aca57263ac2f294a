package corrflow.peer;

import java.util.HashSet;
import java.util.Set;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.util.Collector;

/**
 * Workload W2's deduplication, on a stream that is partitioned by id.
 *
 * <p>Keyed state would cost an entry and a timer for each id. Here ids are forgotten a generation at
 * a time, each no sooner than its event is too late.
 */
final class Deduplication extends ProcessFunction<Event, Event> {
    private static final long GENERATION_MS = 61_000;
    private static final int EXPECTED_IDS = 400_000;

    private transient Set<String> newest;
    private transient Set<String> older;
    private transient Set<String> oldest;
    private transient long turnAt;

    @Override
    public void open(OpenContext ignored) {
        newest = new HashSet<>(EXPECTED_IDS);
        older = Set.of();
        oldest = Set.of();
        turnAt = Long.MIN_VALUE;
    }

    @Override
    public void processElement(Event event, Context context, Collector<Event> out) {
        long watermark = context.timerService().currentWatermark();
        if (watermark > turnAt) {
            oldest = older;
            older = newest;
            newest = new HashSet<>(EXPECTED_IDS);
            turnAt = watermark + GENERATION_MS;
        }
        if (!older.contains(event.id) && !oldest.contains(event.id) && newest.add(event.id)) {
            out.collect(event);
        }
    }
}
