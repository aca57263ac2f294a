package corrflow.peer;

/**
 * Runs a job from Kafka to Kafka, exactly once.
 *
 * <p>The request {@code stop} ends the job. Any other starts one afresh under that name, at the start of
 * the input, and is answered when the job is running.
 */
abstract class KafkaRuns implements Main.Runs {
    static final String INPUT = "raw.events.customer";
    static final String OUTPUT = "correlation.decline_and_call";
    static final String LATE = "dlq.late";
    static final int PARTITIONS = 2;

    final Rule rule;
    final String brokers;
    /** Between checkpoints or commits. */
    final int intervalMs;

    KafkaRuns(Rule rule, String brokers, int intervalMs) {
        this.rule = rule;
        this.brokers = brokers;
        this.intervalMs = intervalMs;
    }

    abstract void start(String name) throws Exception;

    abstract void stop() throws Exception;

    @Override
    public String answer(String request) throws Exception {
        if (request.equals("stop")) {
            stop();
            System.gc();
        } else {
            start(request);
        }
        return "{}";
    }
}
