package corrflow.peer;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.TimerService;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/**
 * Workload W3, as {@code pipelines/w3.toml} states it: a decline and a call in ten minutes, every ten seconds.
 *
 * <p>Flink's window operator would copy each event into 60 windows. Here it is kept once, and only a
 * customer with both roles has a timer at every slide. Events are not packed, as most of the work is
 * to cite them again and again.
 */
final class W3 extends KeyedProcessFunction<String, Event, Correlation> {
    static final long WIDTH_MS = 600_000;

    private static final long SLIDE_MS = 10_000;
    private static final long LATENESS_MS = Group.ALLOWED_LATENESS_MS;
    /** More than the windows that are closed and not yet final at any time. */
    private static final int RING = 8;

    /** The state of one customer. */
    public static final class Track {
        /** In the scope's order. */
        public List<Event> events = new ArrayList<>(2);
        /** A bit for each role among them. */
        public int roles;
        /** The versions emitted of each closed window, by its number modulo {@link #RING}; null before the first. */
        public int[] versions;
    }

    private transient ValueState<Track> state;

    @Override
    public void open(OpenContext context) {
        state = getRuntimeContext().getState(new ValueStateDescriptor<>("track", Types.POJO(Track.class)));
    }

    @Override
    public void processElement(Event event, Context context, Collector<Correlation> out) throws IOException {
        TimerService timers = context.timerService();
        long watermark = timers.currentWatermark();
        long close = firstClose(event);
        if (watermark >= close + LATENESS_MS) {
            context.output(LateEvent.TAG, LateEvent.of(Scope.DECLINE_AND_CALL, event, watermark));
            return;
        }

        Track track = state.value();
        if (track == null) {
            state.update(track = new Track());
            timers.registerEventTimeTimer(expiry(event));
        }
        int index = track.events.size();
        while (index > 0 && Event.SCOPE_ORDER.compare(track.events.get(index - 1), event) > 0) {
            index--;
        }
        // An event from the network is a new object, so it may be kept.
        event.customer = null;
        track.events.add(index, event);
        track.roles |= 1 << event.role;
        if (Group.matches(track.roles)) {
            for (; close <= watermark; close += SLIDE_MS) {
                emit(track, close, "confirmed", context, out);
            }
            timers.registerEventTimeTimer(close);
        }
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Correlation> out) throws IOException {
        Track track = state.value();
        if (track == null) {
            return;
        }
        if (Group.matches(track.roles)) {
            emit(track, time - LATENESS_MS, "final", context, out);
            if (context.timerService().currentWatermark() < time + LATENESS_MS) {
                emit(track, time, "confirmed", context, out);
            }
        }

        if (expiry(track.events.get(0)) <= time) {
            track.events.removeIf(event -> expiry(event) <= time);
            track.roles = roles(track.events);
        }
        if (track.events.isEmpty()) {
            state.clear();
        } else {
            long last = expiry(track.events.get(track.events.size() - 1));
            context.timerService().registerEventTimeTimer(Group.matches(track.roles) ? time + SLIDE_MS : last);
        }
    }

    /** Emits the window that closes at {@code close}, if it matches. */
    private static void emit(Track track, long close, String status, Context context, Collector<Correlation> out) {
        long start = close + 1 - WIDTH_MS;
        int from = 0;
        int to = track.events.size();
        while (from < to && track.events.get(from).time < start) {
            from++;
        }
        while (from < to && track.events.get(to - 1).time > close) {
            to--;
        }
        List<Event> events = track.events.subList(from, to);
        if (!Group.matches(roles(events))) {
            return;
        }

        if (track.versions == null) {
            track.versions = new int[RING];
        }
        int slot = Math.floorMod(Math.floorDiv(close, SLIDE_MS), RING);
        int version = track.versions[slot] + 1;
        track.versions[slot] = status.equals("final") ? 0 : version;
        out.collect(Correlation.of(Scope.DECLINE_AND_CALL, context.getCurrentKey(), start, close + 1, events, null)
                .as(version, status, context.timerService().currentWatermark(), close + LATENESS_MS));
    }

    private static int roles(List<Event> events) {
        int roles = 0;
        for (int index = 0; index < events.size(); index++) {
            roles |= 1 << events.get(index).role;
        }
        return roles;
    }

    private static long firstClose(Event event) {
        return event.time - Math.floorMod(event.time, SLIDE_MS) + SLIDE_MS - 1;
    }

    /** When the last window that holds the event is final. */
    private static long expiry(Event event) {
        return firstClose(event) + WIDTH_MS - SLIDE_MS + LATENESS_MS;
    }
}
