package corrflow.peer;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.TimerService;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/**
 * Workload W1, as {@code pipelines/w1.toml} states it: a decline and a call in one tumbling minute.
 *
 * <p>A match is emitted as {@code confirmed} when its window closes, again for each late event, and
 * as {@code final} when the allowed lateness is over.
 *
 * <p>This is faster than Flink's window operator, which keeps two timers for every customer and
 * window. Here only a match has timers of its own; one more for each customer sweeps out expired
 * windows, and is set again for the newest that is left.
 */
final class W1 extends KeyedProcessFunction<String, Event, Correlation> {
    static final String SCOPE = "decline_and_call";

    private static final long WINDOW_MS = 60_000;
    private static final long ALLOWED_LATENESS_MS = 60_000;
    private static final int MAX_EVIDENCE = 20;
    /** Indexed by role. */
    private static final double[] WEIGHTS = {0.6, 0.5, 0.1};

    /** The customer's live windows, oldest first. */
    private transient ValueState<Group[]> state;

    @Override
    public void open(OpenContext context) {
        state = getRuntimeContext()
                .getState(new ValueStateDescriptor<>("windows", Types.OBJECT_ARRAY(Types.POJO(Group.class))));
    }

    @Override
    public void processElement(Event event, Context context, Collector<Correlation> out) throws Exception {
        TimerService timers = context.timerService();
        long watermark = timers.currentWatermark();
        long start = event.time - Math.floorMod(event.time, WINDOW_MS);
        if (watermark >= expiry(start)) {
            context.output(LateEvent.TAG, LateEvent.of(SCOPE, event, watermark));
            return;
        }

        Group group = findOrOpen(start, timers);
        boolean matchedBefore = matches(group);
        group.add(event);
        if (!matches(group)) {
            return;
        }
        if (watermark >= close(start)) {
            out.collect(nextVersion(event.customer, group, "confirmed", watermark));
        }
        if (!matchedBefore) {
            timers.registerEventTimeTimer(watermark < close(start) ? close(start) : expiry(start));
        }
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Correlation> out) throws Exception {
        TimerService timers = context.timerService();
        long watermark = timers.currentWatermark();
        Group[] groups = state.value();
        for (Group group : groups) {
            if (!matches(group)) {
                continue;
            }
            if (time == expiry(group.start)) {
                out.collect(nextVersion(context.getCurrentKey(), group, "final", watermark));
            } else if (time == close(group.start)) {
                timers.registerEventTimeTimer(expiry(group.start));
                if (watermark < expiry(group.start)) {
                    out.collect(nextVersion(context.getCurrentKey(), group, "confirmed", watermark));
                }
            }
        }

        Group[] live = unexpired(groups, time);
        if (live.length == 0) {
            state.clear();
        } else if (live != groups) {
            state.update(live);
            timers.registerEventTimeTimer(expiry(live[live.length - 1].start));
        }
    }

    /** The heap backend hands out the stored objects, so a change to the group needs no update. */
    private Group findOrOpen(long start, TimerService timers) throws Exception {
        Group[] groups = state.value();
        if (groups == null) {
            groups = new Group[0];
            timers.registerEventTimeTimer(expiry(start));
        }
        int index = groups.length;
        for (; index > 0 && groups[index - 1].start >= start; index--) {
            if (groups[index - 1].start == start) {
                return groups[index - 1];
            }
        }

        Group[] grown = Arrays.copyOf(groups, groups.length + 1);
        System.arraycopy(groups, index, grown, index + 1, groups.length - index);
        grown[index] = new Group();
        grown[index].start = start;
        state.update(grown);
        return grown[index];
    }

    private static Group[] unexpired(Group[] groups, long time) {
        int first = 0;
        while (first < groups.length && expiry(groups[first].start) <= time) {
            first++;
        }
        return first == 0 ? groups : Arrays.copyOfRange(groups, first, groups.length);
    }

    private static boolean matches(Group group) {
        return group.has(Event.DECLINE) && group.has(Event.CALL);
    }

    /** Flink's watermark t promises no more events at or before t, hence the millisecond less. */
    private static long close(long start) {
        return start + WINDOW_MS - 1;
    }

    private static long expiry(long start) {
        return close(start) + ALLOWED_LATENESS_MS;
    }

    static Correlation nextVersion(String customer, Group group, String status, long watermark) {
        int[] counts = new int[WEIGHTS.length];
        List<Event> evidence = new ArrayList<>();
        double doubt = 1;
        for (Event event : group.events()) {
            doubt *= 1 - WEIGHTS[event.role];
            if (++counts[event.role] <= MAX_EVIDENCE) {
                evidence.add(event);
            }
        }

        Correlation result = new Correlation();
        result.scope = SCOPE;
        result.entity = customer;
        result.start = group.start;
        result.end = group.start + WINDOW_MS;
        result.version = ++group.version;
        result.status = status;
        result.confidence = toSixDecimals(1 - doubt);
        result.counts = counts;
        result.evidence = evidence;
        // The watermark stands in for a replay clock, but is infinite once the input has ended.
        result.emittedAt = Math.min(watermark, expiry(group.start));
        return result;
    }

    /** The product can be rounded onto a tie that the score is not on; what it lost then decides. */
    private static double toSixDecimals(double score) {
        double scaled = score * 1e6;
        boolean isTie = scaled - Math.floor(scaled) == 0.5;
        return Math.rint(isTie ? scaled + Math.signum(Math.fma(score, 1e6, -scaled)) / 4 : scaled) / 1e6;
    }
}
