package corrflow.peer;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/**
 * Workload W7, as {@code pipelines/w7.toml} states it: three long delays at an airport in an hour of bad weather.
 *
 * <p>There are only three airports, so the hour is part of the key. An id holds its event's time, so a
 * duplicate is looked for in its own hour.
 */
final class W7 extends KeyedProcessFunction<Tuple2<String, Long>, Flight, Correlation> {
    private static final long WINDOW_MS = 3_600_000;
    private static final long ALLOWED_LATENESS_MS = 4 * WINDOW_MS;
    private static final int MIN_DELAYS = 3;

    /** The state of one airport in one hour. */
    public static final class Hour {
        public List<Flight> events = new ArrayList<>();
        public int delays;
        public int version;

        boolean matches() {
            return delays >= MIN_DELAYS && events.size() > delays;
        }
    }

    private transient ValueState<Hour> state;

    static SingleOutputStreamOperator<Correlation> matches(DataStream<Flight> events) {
        TypeInformation<Tuple2<String, Long>> key = Types.TUPLE(Types.STRING, Types.LONG);
        return events.keyBy(event -> Tuple2.of(event.customer, event.time - Math.floorMod(event.time, WINDOW_MS)), key)
                .process(new W7());
    }

    @Override
    public void open(OpenContext context) {
        state = getRuntimeContext().getState(new ValueStateDescriptor<>("hour", Types.POJO(Hour.class)));
    }

    @Override
    public void processElement(Flight event, Context context, Collector<Correlation> out) throws IOException {
        long watermark = context.timerService().currentWatermark();
        long close = context.getCurrentKey().f1 + WINDOW_MS - 1;
        if (watermark >= close + ALLOWED_LATENESS_MS) {
            context.output(LateEvent.TAG, LateEvent.of(Scope.WEATHER_DISRUPTION, event, watermark));
            return;
        }
        Hour hour = state.value();
        if (hour == null) {
            state.update(hour = new Hour());
            context.timerService().registerEventTimeTimer(close + ALLOWED_LATENESS_MS);
        }
        for (Flight other : hour.events) {
            if (other.time == event.time && other.id.equals(event.id)) {
                return;
            }
        }
        hour.events.add(event);
        hour.delays += event.role == Flight.DELAY ? 1 : 0;
        if (hour.matches() && watermark >= close) {
            emit(hour, "confirmed", context, out);
        } else if (hour.matches()) {
            context.timerService().registerEventTimeTimer(close);
        }
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Correlation> out) throws IOException {
        Hour hour = state.value();
        if (time == expiry(context)) {
            state.clear();
            if (hour.matches()) {
                emit(hour, "final", context, out);
            }
        } else if (context.timerService().currentWatermark() < expiry(context)) {
            emit(hour, "confirmed", context, out);
        }
    }

    private static void emit(Hour hour, String status, Context context, Collector<Correlation> out) {
        Tuple2<String, Long> key = context.getCurrentKey();
        hour.events.sort(Event.SCOPE_ORDER);
        out.collect(Correlation.of(Scope.WEATHER_DISRUPTION, key.f0, key.f1, key.f1 + WINDOW_MS, hour.events, null)
                .as(++hour.version, status, context.timerService().currentWatermark(), expiry(context)));
    }

    private static long expiry(Context context) {
        return context.getCurrentKey().f1 + WINDOW_MS - 1 + ALLOWED_LATENESS_MS;
    }
}
