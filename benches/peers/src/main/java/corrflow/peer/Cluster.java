package corrflow.peer;

import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;

/** Flink's options and its local mini-cluster. A system property {@code flink.KEY} overrides the option {@code KEY}. */
final class Cluster {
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

    private Cluster() {}

    static Configuration configuration() {
        Configuration config = Configuration.fromMap(OPTIONS);
        for (String name : System.getProperties().stringPropertyNames()) {
            if (name.startsWith(OVERRIDE_PREFIX)) {
                config.setString(name.substring(OVERRIDE_PREFIX.length()), System.getProperty(name));
            }
        }
        return config;
    }

    static MiniCluster start(Configuration config) throws Exception {
        MiniCluster cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
                .setConfiguration(config)
                .setCommonBindAddress(LOOPBACK)
                .setNumSlotsPerTaskManager(config.get(CoreOptions.DEFAULT_PARALLELISM))
                .build());
        cluster.start();
        return cluster;
    }
}
