package corrflow.peer;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.functions.PatternProcessFunction;
import org.apache.flink.cep.nfa.aftermatch.AfterMatchSkipStrategy;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/**
 * Workload W5, as {@code pipelines/w5.toml} states it, in Flink CEP: a login, a decline, no further
 * login and a call within a minute.
 *
 * <p>CEP never revises a match, so each is emitted once, as {@code final}, and every event behind
 * the watermark is set aside.
 *
 * <p>Skipping past the last event chooses matches by their first events, and corrflow by their due
 * times. The two agree here, as an attempt that starts later cannot end sooner.
 */
final class W5 extends PatternProcessFunction<Event, Correlation> {
    private static final Duration WITHIN = Duration.ofSeconds(60);
    private static final OutputTag<Event> SET_ASIDE = new OutputTag<>("set aside", Types.POJO(Event.class));
    /** Every match has one event of each role. */
    private static final int[] COUNTS = {1, 1, 1};
    /** 1 - (1 - 0.1) * (1 - 0.6) * (1 - 0.5), from the weights of the roles. */
    private static final double CONFIDENCE = 0.82;

    /** Events of equal time are taken by partition and offset. */
    static SingleOutputStreamOperator<Correlation> matches(DataStream<Event> byCustomer) {
        Pattern<Event, Event> pattern = Pattern.<Event>begin("login", AfterMatchSkipStrategy.skipPastLastEvent())
                .where(plays(Event.LOGIN))
                .followedBy("decline")
                .where(plays(Event.DECLINE))
                .notFollowedBy("further_login")
                .where(plays(Event.LOGIN))
                .followedBy("call")
                .where(plays(Event.CALL))
                .within(WITHIN);
        return CEP.pattern(byCustomer, pattern, (a, b) -> Long.compare(a.position, b.position))
                .sideOutputLateData(SET_ASIDE)
                .process(new W5());
    }

    static DataStream<LateEvent> late(SingleOutputStreamOperator<Correlation> matches) {
        return matches.getSideOutput(SET_ASIDE).process(new ProcessFunction<Event, LateEvent>() {
            @Override
            public void processElement(Event event, Context context, Collector<LateEvent> out) {
                out.collect(LateEvent.of(Scope.LOGIN_DECLINE_CALL, event, context.timerService().currentWatermark()));
            }
        });
    }

    private static SimpleCondition<Event> plays(byte role) {
        return SimpleCondition.of(event -> event.role == role);
    }

    @Override
    public void processMatch(Map<String, List<Event>> match, Context context, Collector<Correlation> out) {
        Event login = match.get("login").get(0);
        Correlation result = new Correlation();
        result.scope = Scope.LOGIN_DECLINE_CALL;
        result.entity = login.customer;
        result.start = login.time;
        result.end = login.time + WITHIN.toMillis();
        result.version = 1;
        result.status = "final";
        result.confidence = CONFIDENCE;
        result.counts = COUNTS;
        result.evidence = List.of(login, match.get("decline").get(0), match.get("call").get(0));
        result.emittedAt = context.timestamp();
        out.collect(result);
    }
}
