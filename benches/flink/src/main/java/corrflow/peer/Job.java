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
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Wires a workload between the trace's files and the output folder. */
final class Job {
    /** The agreement check raises this for a job that cannot revise its results. */
    private static final Duration MAX_SKEW = Duration.ofSeconds(Long.getLong("peer.max-skew-seconds", 2));

    private Job() {}

    static JobGraph build(String workload, List<File> partitions, File out, Configuration config) {
        StreamExecutionEnvironment env = new StreamExecutionEnvironment(config);
        KeyedStream<Event, String> byCustomer = read(env, partitions).keyBy(event -> event.customer);
        switch (workload) {
            case "w1" -> {
                SingleOutputStreamOperator<Correlation> results = byCustomer.process(new W1());
                write(results, results.getSideOutput(LateEvent.TAG), W1.SCOPE, out);
            }
            case "w5" -> {
                SingleOutputStreamOperator<Correlation> results = W5.matches(byCustomer);
                write(results, W5.late(results), W5.SCOPE, out);
            }
            default -> throw new IllegalArgumentException("there is no workload '" + workload + "'");
        }
        return env.getStreamGraph().getJobGraph();
    }

    /** A strategy given to the source, unlike one assigned after it, runs for each split. */
    private static DataStream<Event> read(StreamExecutionEnvironment env, List<File> partitions) {
        EventFormat format = new EventFormat(partitions.stream().map(File::getName).toList());
        Path[] paths = partitions.stream().map(Path::fromLocalFile).toArray(Path[]::new);
        WatermarkStrategy<Event> watermarks = WatermarkStrategy.<Event>forBoundedOutOfOrderness(MAX_SKEW)
                .withTimestampAssigner((event, ignored) -> event.time);
        return env.fromSource(FileSource.forBulkFileFormat(format, paths).build(), watermarks, "events");
    }

    private static void write(DataStream<Correlation> results, DataStream<LateEvent> late, String scope, File out) {
        results.sinkTo(new JsonLinesSink<>(new File(out, "correlation." + scope).getPath(), Output::correlation));
        late.sinkTo(new JsonLinesSink<>(new File(out, "dlq.late").getPath(), Output::late));
    }
}
