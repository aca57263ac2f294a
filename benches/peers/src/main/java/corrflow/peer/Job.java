package corrflow.peer;

import java.io.File;
import java.time.Duration;
import java.util.List;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Wires a workload between the trace's files and the output folder. */
final class Job {
    static final Duration MAX_SKEW = Duration.ofSeconds(2);

    private static final Duration FLIGHTS_MAX_SKEW = Duration.ofMinutes(30);
    /** The agreement check holds the watermark back for a job that would otherwise drop events. */
    private static final Duration HOLD_BACK = Duration.ofSeconds(Long.getLong("peer.hold-back-seconds", 0));

    private final StreamExecutionEnvironment env;
    private final List<File> partitions;
    private final File out;

    private Job(StreamExecutionEnvironment env, List<File> partitions, File out) {
        this.env = env;
        this.partitions = partitions;
        this.out = out;
    }

    static JobGraph build(String name, List<File> partitions, File out, Configuration config) {
        StreamExecutionEnvironment env = new StreamExecutionEnvironment(config);
        new Job(env, partitions, out).wire(name);
        return env.getStreamGraph().getJobGraph();
    }

    /** A strategy given to the source, unlike one assigned after it, runs for each split. */
    static <T extends Event> WatermarkStrategy<T> watermarks(Duration maxSkew) {
        return WatermarkStrategy.<T>forBoundedOutOfOrderness(maxSkew.plus(HOLD_BACK))
                .withTimestampAssigner((event, ignored) -> event.time);
    }

    private void wire(String name) {
        switch (name) {
            case "w2" -> write(apply(new W1(false), events().keyBy(event -> event.id).process(new Deduplication())));
            case "w2-in-window" -> write(apply(new W1(true), events()));
            case "w3" -> write(events().keyBy(event -> event.customer).process(new W3()));
            case "w3-sql" -> writeResults(W3Sql.matches(events()));
            case "w5" -> {
                SingleOutputStreamOperator<Correlation> results = W5.matches(events().keyBy(event -> event.customer));
                writeResults(results);
                writeLate(W5.late(results));
            }
            case "w6" -> write(apply(new W1(false), events()));
            case "w7" -> write(W7.matches(read(Flight.class, FlightParser::new, FLIGHTS_MAX_SKEW)));
            case "spill" -> write(Spill.matches(events()));
            default -> write(apply(Rule.named(name), events()));
        }
    }

    private static SingleOutputStreamOperator<Correlation> apply(Rule rule, DataStream<Event> events) {
        return events.keyBy(event -> event.customer).process(new RuleFunction(rule, false));
    }

    private DataStream<Event> events() {
        return read(Event.class, EventParser::new, MAX_SKEW);
    }

    private <T extends Event> DataStream<T> read(Class<T> type, FileFormat.Opener<T> opener, Duration maxSkew) {
        FileFormat<T> format = new FileFormat<>(type, opener, partitions.stream().map(File::getName).toList());
        Path[] paths = partitions.stream().map(Path::fromLocalFile).toArray(Path[]::new);
        return env.fromSource(FileSource.forBulkFileFormat(format, paths).build(), watermarks(maxSkew), "events");
    }

    private void write(SingleOutputStreamOperator<Correlation> results) {
        writeResults(results);
        writeLate(results.getSideOutput(LateEvent.TAG));
    }

    private void writeResults(DataStream<Correlation> results) {
        results.sinkTo(new JsonLinesSink<>(new File(out, "correlation").getPath(), Output::correlation));
    }

    private void writeLate(DataStream<LateEvent> late) {
        late.sinkTo(new JsonLinesSink<>(new File(out, "dlq.late").getPath(), Output::late));
    }
}
