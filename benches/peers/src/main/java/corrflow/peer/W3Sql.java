package corrflow.peer;

import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;

/**
 * Workload W3 in Flink SQL, whose hopping windows aggregate each slide once and share it.
 *
 * <p>SQL never revises a window, so each is emitted once, as {@code final}, without the events that
 * came after it closed. The source, the parser and the sink are those of the DataStream jobs, which
 * are faster than SQL's own.
 */
final class W3Sql {
    /** Its operators buffer rows there. */
    static final MemorySize MANAGED_MEMORY = MemorySize.ofMebiBytes(256);

    private static final String QUERY =
            """
            SELECT customer, window_time, LISTAGG(citation) AS citations
            FROM TABLE(HOP(TABLE events, DESCRIPTOR(occurred), INTERVAL '10' SECONDS, INTERVAL '10' MINUTES))
            GROUP BY customer, window_start, window_end, window_time
            HAVING MAX(part = 0) AND MAX(part = 1)
            """;

    /** A row of the table. {@code part} is the role, as that word is reserved. */
    public static final class Cited {
        public String customer;
        public byte part;
        public String citation;
    }

    private W3Sql() {}

    static DataStream<Correlation> matches(DataStream<Event> events) {
        StreamTableEnvironment tables = StreamTableEnvironment.create(events.getExecutionEnvironment());
        tables.getConfig().set("table.local-time-zone", "UTC");
        // A customer seldom has two events in a slide, so aggregating before the shuffle would save nothing.
        tables.getConfig().set("table.optimizer.agg-phase-strategy", "ONE_PHASE");
        Schema schema = Schema.newBuilder()
                .columnByMetadata("occurred", DataTypes.TIMESTAMP_LTZ(3), "rowtime")
                .watermark("occurred", "SOURCE_WATERMARK()")
                .build();
        tables.createTemporaryView("events", events.map(W3Sql::cite), schema);
        return tables.toDataStream(tables.sqlQuery(QUERY)).map(W3Sql::correlation);
    }

    private static Cited cite(Event event) {
        Cited row = new Cited();
        row.customer = event.customer;
        row.part = event.role;
        row.citation = event.role + "," + event.time + "," + event.position + "," + event.id;
        return row;
    }

    private static Correlation correlation(Row row) {
        String[] cells = row.<String>getFieldAs(2).split(",");
        List<Event> events = new ArrayList<>();
        for (int at = 0; at < cells.length; at += 4) {
            Event event = new Event();
            event.role = Byte.parseByte(cells[at]);
            event.time = Long.parseLong(cells[at + 1]);
            event.position = Long.parseLong(cells[at + 2]);
            event.id = cells[at + 3];
            events.add(event);
        }
        events.sort(Event.SCOPE_ORDER);
        long end = row.<Instant>getFieldAs(1).toEpochMilli() + 1;
        return Correlation.of(Scope.DECLINE_AND_CALL, row.getFieldAs(0), end - W3.WIDTH_MS, end, events, null)
                .as(1, "final", end, end);
    }
}
