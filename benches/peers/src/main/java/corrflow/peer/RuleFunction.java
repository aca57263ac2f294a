package corrflow.peer;

import java.io.IOException;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** Runs a {@link Rule} on Flink's keyed heap state and timers. */
final class RuleFunction extends KeyedProcessFunction<String, Event, Correlation> implements Rule.Customer {
    private final Rule rule;
    private final boolean hasChangelog;

    private transient ValueState<Group[]> state;
    private transient Context context;
    private transient Collector<Correlation> out;

    RuleFunction(Rule rule, boolean hasChangelog) {
        this.rule = rule;
        this.hasChangelog = hasChangelog;
    }

    @Override
    public void open(OpenContext ignored) {
        state = getRuntimeContext()
                .getState(new ValueStateDescriptor<>("windows", Types.OBJECT_ARRAY(Types.POJO(Group.class))));
    }

    @Override
    public void processElement(Event event, Context context, Collector<Correlation> out) throws IOException {
        this.context = context;
        this.out = out;
        rule.onEvent(event, this);
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Correlation> out) throws IOException {
        this.context = context;
        this.out = out;
        rule.onTimer(time, this);
    }

    @Override
    public String name() {
        return context.getCurrentKey();
    }

    @Override
    public long watermark() {
        return context.timerService().currentWatermark();
    }

    @Override
    public Group[] groups() throws IOException {
        return state.value();
    }

    @Override
    public void store(Group[] groups) throws IOException {
        if (groups.length == 0) {
            state.clear();
        } else {
            state.update(groups);
        }
    }

    /** The heap backend hands out the stored objects, so only a changelog has to be told. */
    @Override
    public void changed(Group[] groups) throws IOException {
        if (hasChangelog) {
            state.update(groups);
        }
    }

    @Override
    public void wakeAt(long time) {
        context.timerService().registerEventTimeTimer(time);
    }

    @Override
    public void emit(Correlation result) {
        out.collect(result);
    }

    @Override
    public void setAside(LateEvent late) {
        context.output(LateEvent.TAG, late);
    }
}
