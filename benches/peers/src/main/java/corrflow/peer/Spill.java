package corrflow.peer;

import java.time.Duration;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.StateTtlConfig;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/**
 * The workload of {@code pipelines/spill.toml}, written for the RocksDB backend.
 *
 * <p>An event is appended to list state, which is a merge in RocksDB and reads nothing. Only a call,
 * the rarest role that a match needs, sets a timer, so timers fit the heap and only the lists of
 * customers with a call are ever read. The others are left to expire in compaction.
 */
final class Spill extends KeyedProcessFunction<Tuple2<String, Long>, Event, Correlation> {
    private static final int WINDOW_MS = 86_400_000;

    private transient ListState<byte[]> events;
    private transient ValueState<Short> version;

    static SingleOutputStreamOperator<Correlation> matches(DataStream<Event> events) {
        TypeInformation<Tuple2<String, Long>> key = Types.TUPLE(Types.STRING, Types.LONG);
        return events.keyBy(event -> Tuple2.of(event.customer, event.time - Math.floorMod(event.time, WINDOW_MS)), key)
                .process(new Spill());
    }

    @Override
    public void open(OpenContext context) {
        ListStateDescriptor<byte[]> list = new ListStateDescriptor<>("events", BytePrimitiveArraySerializer.INSTANCE);
        list.enableTimeToLive(StateTtlConfig.newBuilder(Duration.ofDays(2)).build());
        events = getRuntimeContext().getListState(list);
        version = getRuntimeContext().getState(new ValueStateDescriptor<>("version", Types.SHORT));
    }

    @Override
    public void processElement(Event event, Context context, Collector<Correlation> out) throws Exception {
        long watermark = context.timerService().currentWatermark();
        Group alone = Group.of(context.getCurrentKey().f1, WINDOW_MS);
        if (watermark >= alone.expiry()) {
            context.output(LateEvent.TAG, LateEvent.of(Scope.DECLINE_AND_CALL, event, watermark));
            return;
        }
        alone.add(event);
        events.add(alone.packed);
        if (watermark >= alone.close()) {
            emit(context, out);
        } else if (event.role == Event.CALL) {
            context.timerService().registerEventTimeTimer(alone.close());
        }
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Correlation> out) throws Exception {
        emit(context, out);
    }

    /** Emits the window, which is closed, if it matches. */
    private void emit(Context context, Collector<Correlation> out) throws Exception {
        Group group = Group.of(context.getCurrentKey().f1, WINDOW_MS);
        for (byte[] event : events.get()) {
            group.addPacked(event);
        }
        if (!group.matches()) {
            return;
        }
        Short emitted = version.value();
        group.version = emitted == null ? 0 : emitted;
        long watermark = context.timerService().currentWatermark();
        boolean isFinal = watermark >= group.expiry();
        out.collect(group.nextVersion(context.getCurrentKey().f0, isFinal ? "final" : "confirmed", watermark));
        if (isFinal) {
            events.clear();
            version.clear();
        } else {
            version.update(group.version);
            context.timerService().registerEventTimeTimer(group.expiry());
        }
    }
}
