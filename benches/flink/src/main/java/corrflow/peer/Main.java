package corrflow.peer;

import java.io.File;
import java.nio.file.Files;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;

/**
 * Runs a workload several times on one local mini-cluster: {@code Main WORKLOAD RUNS OUT FILE...}
 *
 * <p>Each run prints a line of JSON with the job's time and the CPU time that the JVM spent on it;
 * starting the JVM and the cluster is in neither. {@code OUT} is left with the last run's output.
 * A system property {@code flink.KEY} overrides Flink's option {@code KEY}.
 */
public final class Main {
    private static final String LOOPBACK = "127.0.0.1";
    private static final String OVERRIDE_PREFIX = "flink.";

    private static final Map<String, String> OPTIONS = Map.ofEntries(
            Map.entry("parallelism.default", "2"),
            Map.entry("execution.runtime-mode", "STREAMING"),
            Map.entry("state.backend.type", "hashmap"),
            Map.entry("pipeline.object-reuse", "true"),
            // Fail rather than fall back to Kryo.
            Map.entry("pipeline.generic-types", "false"),
            // A replay covers seconds of event time in the default 200 ms, and state would pile up.
            Map.entry("pipeline.auto-watermark-interval", "20ms"),
            Map.entry("taskmanager.memory.segment-size", "128kb"),
            // Heap state uses no managed memory, and four channels need few buffers.
            Map.entry("taskmanager.memory.managed.size", "1m"),
            Map.entry("taskmanager.memory.network.min", "8m"),
            Map.entry("taskmanager.memory.network.max", "8m"),
            Map.entry("jobmanager.bind-host", LOOPBACK),
            Map.entry("taskmanager.bind-host", LOOPBACK),
            Map.entry("rest.bind-address", LOOPBACK),
            Map.entry("rest.address", LOOPBACK),
            Map.entry("rest.bind-port", "0"));

    private Main() {}

    public static void main(String[] args) {
        if (args.length < 4) {
            System.err.println("usage: Main WORKLOAD RUNS OUT FILE...");
            System.exit(2);
        }
        try {
            List<File> partitions = Arrays.stream(args).skip(3).map(File::new).toList();
            run(args[0], Integer.parseInt(args[1]), new File(args[2]), partitions);
        } catch (Exception failure) {
            failure.printStackTrace();
            // A cluster that failed may leave threads that keep the JVM alive.
            System.exit(1);
        }
    }

    private static void run(String workload, int runs, File out, List<File> partitions) throws Exception {
        Configuration config = configuration();
        MiniCluster cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
                .setConfiguration(config)
                .setCommonBindAddress(LOOPBACK)
                .setNumSlotsPerTaskManager(config.get(CoreOptions.DEFAULT_PARALLELISM))
                .build());
        cluster.start();
        Files.createDirectories(out.toPath());
        for (int run = 0; run < runs; run++) {
            JobGraph job = Job.build(workload, partitions, out, config);
            // No run pays for the files or the garbage of the one before.
            for (File file : out.listFiles((dir, name) -> name.matches("(correlation|dlq)\\..*\\.jsonl"))) {
                Files.delete(file.toPath());
            }
            System.gc();

            Duration cpuBefore = cpuTime();
            long jobMs = cluster.executeJobBlocking(job).getNetRuntime();
            long cpuMs = cpuTime().minus(cpuBefore).toMillis();
            System.out.printf(Locale.ROOT, "{\"seconds\":%.3f,\"cpu_seconds\":%.3f}%n", jobMs / 1e3, cpuMs / 1e3);
        }
        cluster.close();
    }

    private static Configuration configuration() {
        Configuration config = Configuration.fromMap(OPTIONS);
        for (String name : System.getProperties().stringPropertyNames()) {
            if (name.startsWith(OVERRIDE_PREFIX)) {
                config.setString(name.substring(OVERRIDE_PREFIX.length()), System.getProperty(name));
            }
        }
        return config;
    }

    private static Duration cpuTime() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
    }
}
