package corrflow.peer;

import java.io.File;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;

/**
 * Runs a Flink job over the files that each request lists between tabs, and leaves its output in a folder.
 *
 * <p>The answer has the job's time, and what the JVM spent meanwhile: CPU, pauses for garbage, and
 * compiling. Starting the JVM and the cluster, and planning the job, are in none of them.
 */
final class FileRuns implements Main.Runs {
    private final Configuration config = Cluster.configuration();
    private final MiniCluster cluster;
    private final String name;
    private final File out;

    FileRuns(String name, File out) throws Exception {
        this.name = name;
        this.out = out;
        Files.createDirectories(out.toPath());
        if (name.equals("w3-sql")) {
            config.set(TaskManagerOptions.MANAGED_MEMORY_SIZE, W3Sql.MANAGED_MEMORY);
        }
        cluster = Cluster.start(config);
    }

    @Override
    public String answer(String request) throws Exception {
        List<File> partitions = Arrays.stream(request.split("\t")).map(File::new).toList();
        JobGraph job = Job.build(name, partitions, out, config);
        // No run pays for the garbage of the one before.
        System.gc();

        Spent before = Spent.soFar();
        long jobMs = cluster.executeJobBlocking(job).getNetRuntime();
        Spent after = Spent.soFar();
        return String.format(
                Locale.ROOT,
                "{\"seconds\":%.3f,\"cpu_seconds\":%.3f,\"gc_seconds\":%.3f,\"jit_seconds\":%.3f}",
                jobMs / 1e3,
                (after.cpuMs - before.cpuMs) / 1e3,
                (after.gcMs - before.gcMs) / 1e3,
                (after.jitMs - before.jitMs) / 1e3);
    }

    private record Spent(long cpuMs, long gcMs, long jitMs) {
        static Spent soFar() {
            return new Spent(
                    ProcessHandle.current().info().totalCpuDuration().orElseThrow().toMillis(),
                    ManagementFactory.getGarbageCollectorMXBeans().stream()
                            .mapToLong(GarbageCollectorMXBean::getCollectionTime)
                            .sum(),
                    ManagementFactory.getCompilationMXBean().getTotalCompilationTime());
        }
    }
}
