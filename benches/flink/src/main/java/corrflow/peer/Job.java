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
    private static final Duration MAX_SKEW = Duration.ofSeconds(2);

    private Job() {}

    static JobGraph build(String workload, List<File> partitions, File out, Configuration config) {
        StreamExecutionEnvironment env = new StreamExecutionEnvironment(config);
        DataStream<Event> events = read(env, partitions);
        switch (workload) {
            case "w1" -> write(events.keyBy(event -> event.customer).process(new W1()), W1.SCOPE, out);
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

    private static void write(SingleOutputStreamOperator<Correlation> results, String scope, File out) {
        results.sinkTo(new JsonLinesSink<>(new File(out, "correlation." + scope).getPath(), Output::correlation));
        results.getSideOutput(LateEvent.TAG)
                .sinkTo(new JsonLinesSink<>(new File(out, "dlq.late").getPath(), Output::late));
    }
}
