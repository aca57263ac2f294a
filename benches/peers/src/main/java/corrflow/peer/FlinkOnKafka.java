package corrflow.peer;

import java.io.File;
import java.nio.charset.StandardCharsets;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.StateChangelogOptions;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Flink from Kafka to Kafka: heap state, checkpoints in the temporary folder, and a transaction for each. */
final class FlinkOnKafka extends KafkaRuns {
    private final Configuration config = Cluster.configuration();
    private final MiniCluster cluster;
    private volatile JobID running;

    FlinkOnKafka(Rule rule, String brokers, int intervalMs) throws Exception {
        super(rule, brokers, intervalMs);
        String folder = new File(System.getProperty("java.io.tmpdir")).toURI().toString();
        config.setString("execution.checkpointing.interval", intervalMs + "ms");
        config.setString("execution.checkpointing.dir", folder + "checkpoints");
        config.setString("state.changelog.storage", "filesystem");
        config.setString("state.changelog.dstl.dfs.base-path", folder + "changelog");
        // A job that starts again would be timed for work that it does twice.
        config.setString("restart-strategy.type", "none");
        cluster = Cluster.start(config);
    }

    @Override
    void start(String name) throws Exception {
        JobGraph job = build(name);
        JobID id = running = job.getJobID();
        cluster.submitJob(job).get();
        cluster.requestJobResult(id).thenAccept(FlinkOnKafka::exitIfFailed);
        while (cluster.getJobStatus(id).get() != JobStatus.RUNNING) {
            Thread.sleep(10);
        }
    }

    @Override
    void stop() throws Exception {
        cluster.cancelJob(running).get();
        cluster.requestJobResult(running).get();
    }

    private static void exitIfFailed(JobResult result) {
        result.getSerializedThrowable().ifPresent(failure -> {
            System.err.println(failure.getFullStringifiedStackTrace());
            Runtime.getRuntime().halt(1);
        });
    }

    private JobGraph build(String name) {
        StreamExecutionEnvironment env = new StreamExecutionEnvironment(config);
        KafkaSource<Event> source = KafkaSource.<Event>builder()
                .setBootstrapServers(brokers)
                .setTopics(INPUT)
                .setDeserializer(new Reading())
                .setProperty("isolation.level", "read_committed")
                .setProperty("commit.offsets.on.checkpoint", "false")
                .setProperty("register.consumer.metrics", "false")
                .setProperty("max.poll.records", "10000")
                .setProperty("max.partition.fetch.bytes", "4194304")
                .setProperty("receive.buffer.bytes", "-1")
                .build();
        // Events that play no role still raise the watermark, which closes windows sooner.
        SingleOutputStreamOperator<Correlation> results = env.fromSource(source, Job.watermarks(Job.MAX_SKEW), "events")
                .filter(event -> event.role != Event.UNUSED)
                .keyBy(event -> event.customer)
                .process(new RuleFunction(rule, config.get(StateChangelogOptions.ENABLE_STATE_CHANGE_LOG)));
        results.sinkTo(sink(name, OUTPUT, Output::correlation));
        results.getSideOutput(LateEvent.TAG).sinkTo(sink(name, LATE, Output::late));
        return env.getStreamGraph().getJobGraph();
    }

    private <T> KafkaSink<T> sink(String name, String topic, Encoder<T> encoder) {
        return KafkaSink.<T>builder()
                .setBootstrapServers(brokers)
                .setRecordSerializer(new Writing<>(topic, encoder))
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(name + "." + topic)
                .setProperty("transaction.timeout.ms", "600000")
                .setProperty("retry.backoff.ms", "5")
                .setProperty("register.producer.metrics", "false")
                // A checkpoint flushes, and nothing is visible before one, so lingering delays nothing.
                .setProperty("linger.ms", "100")
                .setProperty("batch.size", "262144")
                .build();
    }

    private static final class Reading implements KafkaRecordDeserializationSchema<Event> {
        private transient RecordCodec codec;

        @Override
        public void open(DeserializationSchema.InitializationContext context) {
            codec = new RecordCodec();
        }

        @Override
        public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Event> out) {
            out.collect(codec.decode(record.value(), record.partition(), record.offset()));
        }

        @Override
        public TypeInformation<Event> getProducedType() {
            return Types.POJO(Event.class);
        }
    }

    /** Each subtask keeps to one partition, which makes for the largest batches. */
    private static final class Writing<T> implements KafkaRecordSerializationSchema<T> {
        private final String topic;
        private final Encoder<T> encoder;
        private transient RecordCodec codec;

        Writing(String topic, Encoder<T> encoder) {
            this.topic = topic;
            this.encoder = encoder;
        }

        @Override
        public void open(SerializationSchema.InitializationContext ignored, KafkaSinkContext context) {
            codec = new RecordCodec();
        }

        @Override
        public ProducerRecord<byte[], byte[]> serialize(T record, KafkaSinkContext context, Long timestamp) {
            byte[] key = record instanceof Correlation result ? result.entity.getBytes(StandardCharsets.UTF_8) : null;
            int partition = context.getParallelInstanceId() % PARTITIONS;
            return new ProducerRecord<>(topic, partition, key, codec.encode(record, encoder));
        }
    }
}
